# Add this file to rule_files in prometheus.yml. After a change: promtool test rules rules_test.yml
groups:
  # A container's rates leave out `id`, so that they go on when it is replaced under the same name.
  - name: ociperf-recording
    rules:
      - record: container:ociperf_cpu_seconds:rate5m
        expr: sum without (id) (rate(ociperf_cpu_seconds_total[5m]))
      - record: container:ociperf_events:rate5m
        expr: sum without (id) (rate(ociperf_events_total[5m]))
      - record: container:ociperf_instructions_per_cycle:ratio_rate5m
        expr: >-
          container:ociperf_events:rate5m{event="instructions"}
          / ignoring (event) (container:ociperf_events:rate5m{event="cycles"} > 0)
      - record: container:ociperf_cache_misses_per_1000_instructions:ratio_rate5m
        expr: >-
          1000 * container:ociperf_events:rate5m{event="cache-misses"}
          / ignoring (event) (container:ociperf_events:rate5m{event="instructions"} > 0)
      - record: container:ociperf_branch_misses_per_1000_instructions:ratio_rate5m
        expr: >-
          1000 * container:ociperf_events:rate5m{event="branch-misses"}
          / ignoring (event) (container:ociperf_events:rate5m{event="instructions"} > 0)
      - record: image:ociperf_cpu_seconds:rate5m
        expr: sum by (image) (rate(ociperf_image_cpu_seconds_total{image!=""}[5m]))
      - record: image:ociperf_cpu_seconds_per_run:ratio_increase1h
        expr: >-
          sum by (image) (increase(ociperf_image_cpu_seconds_total{image!=""}[1h]))
          / (sum by (image) (increase(ociperf_image_runs_total{image!=""}[1h])) > 0)

  # They tell when the numbers cannot be trusted.
  - name: ociperf-alerts
    rules:
      - alert: OciperfStale
        expr: time() - max_over_time(ociperf_last_read_time_seconds[1h]) > 300
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The numbers of {{ $labels.instance }} are over 5 minutes old.
          description: The collector has stopped, cannot write, or is not scraped. Run `ociperf doctor` there.
      - alert: OciperfCannotSaveState
        expr: ociperf_state_write_failing > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The totals of {{ $labels.instance }} stand still.
          description: The collector cannot write its state file. Its log names the cause.
      - alert: OciperfRefusesContainers
        expr: sum without (result) (increase(ociperf_registrations_total{result="refused"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Some containers on {{ $labels.instance }} are not counted.
          description: The collector's log gives the reason for each refusal.
      - alert: OciperfLateStarts
        expr: sum without (result) (increase(ociperf_registrations_total{result="late"}[15m])) > 3
        labels: {severity: info}
        annotations:
          summary: Containers on {{ $labels.instance }} start before their counters are open.
          description: The collector answers too slowly. Give it CPU time, or raise the hook's --timeout.
      - alert: OciperfDescriptorsRunOut
        expr: ociperf_descriptors / ociperf_descriptor_budget > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The collector on {{ $labels.instance }} will soon refuse containers.
          description: It uses over 90% of its descriptors. Raise LimitNOFILE, or count fewer events.
      - alert: OciperfLosesSamples
        expr: rate(ociperf_lost_samples_total[5m]) > 10
        for: 10m
        labels: {severity: info}
        annotations:
          summary: Profiles on {{ $labels.instance }} lack samples.
          description: Lower the frequency, or raise ring-size.
      - alert: OciperfCountsAreEstimates
        expr: min without (id, name, image, uid, namespace, pod, container, event) (ociperf_event_running_ratio) < 0.25
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Some counts on {{ $labels.instance }} are scaled from under a quarter of the time.
          description: More hardware events are asked for than the CPU can count at once. Count fewer.

  # They tell when a container is held back. What is too much is for its owner to say: change the thresholds.
  - name: ociperf-container-alerts
    rules:
      - alert: OciperfContainerThrottled
        expr: >-
          sum without (id) (rate(ociperf_cpu_throttled_seconds_total[5m]))
          / clamp_min(sum without (id) (rate(ociperf_cpu_seconds_total[5m])), 0.04) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            A CPU limit holds back {{ with $labels.pod }}{{ $labels.namespace }}/{{ . }}/{{ end }}{{ $labels.name }}
            on {{ $labels.instance }}.
          description: It is throttled for over a quarter of its CPU time. `ociperf why` names the limit to raise.
      - alert: OciperfNoisyNeighbour
        expr: sum without (id) (rate(ociperf_cpu_wait_caused_seconds_total[5m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            Other containers on {{ $labels.instance }} wait behind
            {{ with $labels.pod }}{{ $labels.namespace }}/{{ . }}/{{ end }}{{ $labels.name }}.
          description: It makes them wait over half a second in each second. Move it to other CPUs, or limit it.
      # By image, since a job that is killed may be gone before a scrape. A series that is new, or is
      # back while all series were being scraped, counts from 0.
      - alert: OciperfOomKill
        expr: >-
          (increase(ociperf_image_oom_kills_total[15m]) > 0
          or (ociperf_image_oom_kills_total unless last_over_time(ociperf_image_oom_kills_total[1d] offset 15m))
          or ((ociperf_image_oom_kills_total unless ociperf_image_oom_kills_total offset 15m)
          and on (instance) ociperf_series_left_out offset 15m == 0)) > 0
        labels: {severity: warning}
        annotations:
          summary: A container on {{ $labels.instance }} had a process killed for lack of memory.
          description: Its image is '{{ $labels.image }}'. `ociperf runs --sort oom-kills --since 1h` or `ociperf ls --wide` finds it.
