# promtool test rules rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: rates and ratios, in which an idle container has no ratio
    interval: 1m
    input_series:
      - series: ociperf_cpu_seconds_total{id="1", instance="a", name="web", image="shop", uid="0"}
        values: 0+30x60
      - series: ociperf_events_total{id="1", instance="a", name="web", image="shop", uid="0", event="cycles"}
        values: 0+61440x60
      - series: ociperf_events_total{id="1", instance="a", name="web", image="shop", uid="0", event="instructions"}
        values: 0+122880x60
      - series: ociperf_events_total{id="1", instance="a", name="web", image="shop", uid="0", event="cache-misses"}
        values: 0+480x60
      - series: ociperf_events_total{id="1", instance="a", name="web", image="shop", uid="0", event="branch-misses"}
        values: 0+240x60
      - series: ociperf_events_total{id="2", instance="a", name="idle", event="cycles"}
        values: 7x60
      - series: ociperf_events_total{id="2", instance="a", name="idle", event="instructions"}
        values: 7x60
      - series: ociperf_events_total{id="2", instance="a", name="idle", event="cache-misses"}
        values: 7x60
      - series: ociperf_events_total{id="2", instance="a", name="idle", event="branch-misses"}
        values: 7x60
      - series: ociperf_image_cpu_seconds_total{instance="a", image="shop"}
        values: 0+30x60
      - series: ociperf_image_runs_total{instance="a", image="shop"}
        values: 0+15x60
      - series: ociperf_image_cpu_seconds_total{instance="b", image="shop"}
        values: 0+30x60
      - series: ociperf_image_runs_total{instance="b", image="shop"}
        values: 0+15x60
      - series: ociperf_image_cpu_seconds_total{instance="a", image=""}
        values: 0+30x60
      - series: ociperf_image_runs_total{instance="a", image=""}
        values: 0+15x60
    promql_expr_test:
      - expr: container:ociperf_cpu_seconds:rate5m
        eval_time: 60m
        exp_samples:
          - labels: 'container:ociperf_cpu_seconds:rate5m{instance="a", name="web", image="shop", uid="0"}'
            value: 0.5
      - expr: container:ociperf_instructions_per_cycle:ratio_rate5m
        eval_time: 60m
        exp_samples:
          - labels: 'container:ociperf_instructions_per_cycle:ratio_rate5m{instance="a", name="web", image="shop", uid="0"}'
            value: 2
      - expr: container:ociperf_cache_misses_per_1000_instructions:ratio_rate5m
        eval_time: 60m
        exp_samples:
          - labels: 'container:ociperf_cache_misses_per_1000_instructions:ratio_rate5m{instance="a", name="web", image="shop", uid="0"}'
            value: 3.90625
      - expr: container:ociperf_branch_misses_per_1000_instructions:ratio_rate5m
        eval_time: 60m
        exp_samples:
          - labels: 'container:ociperf_branch_misses_per_1000_instructions:ratio_rate5m{instance="a", name="web", image="shop", uid="0"}'
            value: 1.953125
      - expr: image:ociperf_cpu_seconds:rate5m
        eval_time: 60m
        exp_samples:
          - labels: 'image:ociperf_cpu_seconds:rate5m{image="shop"}'
            value: 1
      - expr: image:ociperf_cpu_seconds_per_run:ratio_increase1h
        eval_time: 60m
        exp_samples:
          - labels: 'image:ociperf_cpu_seconds_per_run:ratio_increase1h{image="shop"}'
            value: 2

  - name: the dashboard's hardware panels, which leave out an idle container and another kind of processor
    interval: 1m
    input_series:
      - series: ociperf_processor_info{instance="a", processor="GenuineIntel-6-85"}
        values: 1x60
      - series: ociperf_processor_info{instance="arm", processor="0x41-0xd0c"}
        values: 1x60
      - series: ociperf_events_total{id="1", instance="a", name="web", image="shop", uid="0", event="cycles"}
        values: 0+61440x60
      - series: ociperf_events_total{id="1", instance="a", name="web", image="shop", uid="0", event="instructions"}
        values: 0+122880x60
      - series: ociperf_events_total{id="1", instance="a", name="web", image="shop", uid="0", event="cache-misses"}
        values: 0+480x60
      - series: ociperf_events_total{id="1", instance="a", name="web", image="shop", uid="0", event="branch-misses"}
        values: 0+240x60
      - series: ociperf_events_total{id="2", instance="a", name="idle", event="cycles"}
        values: 7x60
      - series: ociperf_events_total{id="2", instance="a", name="idle", event="instructions"}
        values: 7x60
      - series: ociperf_events_total{id="2", instance="a", name="idle", event="cache-misses"}
        values: 7x60
      - series: ociperf_events_total{id="2", instance="a", name="idle", event="branch-misses"}
        values: 7x60
      - series: ociperf_events_total{id="3", instance="arm", name="web", event="cycles"}
        values: 0+61440x60
      - series: ociperf_events_total{id="3", instance="arm", name="web", event="instructions"}
        values: 0+61440x60
      - series: ociperf_events_total{id="3", instance="arm", name="web", event="cache-misses"}
        values: 0+9600x60
      - series: ociperf_events_total{id="3", instance="arm", name="web", event="branch-misses"}
        values: 0+960x60
    promql_expr_test:
      - expr: >-
          bottomk(10, sum by (instance, namespace, pod, name, image, uid) (rate(ociperf_events_total{event="instructions", instance=~".*", namespace=~".*", image=~".*"}[5m]))
          / (sum by (instance, namespace, pod, name, image, uid) (rate(ociperf_events_total{event="cycles", instance=~".*", namespace=~".*", image=~".*"}[5m])) > 0)
          and on (instance) ociperf_processor_info{processor="GenuineIntel-6-85"})
        eval_time: 60m
        exp_samples:
          - labels: '{instance="a", name="web", image="shop", uid="0"}'
            value: 2
      - expr: >-
          topk(10, 1000 * sum by (instance, namespace, pod, name, image, uid) (rate(ociperf_events_total{event="cache-misses", instance=~".*", namespace=~".*", image=~".*"}[5m]))
          / (sum by (instance, namespace, pod, name, image, uid) (rate(ociperf_events_total{event="instructions", instance=~".*", namespace=~".*", image=~".*"}[5m])) > 0)
          and on (instance) ociperf_processor_info{processor="GenuineIntel-6-85"})
        eval_time: 60m
        exp_samples:
          - labels: '{instance="a", name="web", image="shop", uid="0"}'
            value: 3.90625
      - expr: >-
          topk(10, 1000 * sum by (instance, namespace, pod, name, image, uid) (rate(ociperf_events_total{event="branch-misses", instance=~".*", namespace=~".*", image=~".*"}[5m]))
          / (sum by (instance, namespace, pod, name, image, uid) (rate(ociperf_events_total{event="instructions", instance=~".*", namespace=~".*", image=~".*"}[5m])) > 0)
          and on (instance) ociperf_processor_info{processor="GenuineIntel-6-85"})
        eval_time: 60m
        exp_samples:
          - labels: '{instance="a", name="web", image="shop", uid="0"}'
            value: 1.953125

  - name: each alert fires for the bad host, and not for the good one
    interval: 1m
    input_series:
      - series: ociperf_last_read_time_seconds{instance="good"}
        values: 0+60x40
      - series: ociperf_last_read_time_seconds{instance="bad"}
        values: 0+60x10 600x30
      - series: ociperf_state_write_failing{instance="good"}
        values: 0x10 1 0x30
      - series: ociperf_state_write_failing{instance="bad"}
        values: 0x10 1x30
      - series: ociperf_registrations_total{instance="good", result="refused"}
        values: 5x40
      - series: ociperf_registrations_total{instance="bad", result="refused"}
        values: 0x35 1x5
      - series: ociperf_registrations_total{instance="good", result="late"}
        values: 0x35 1x5
      - series: ociperf_registrations_total{instance="bad", result="late"}
        values: 0+1x40
      - series: ociperf_descriptors{instance="good"}
        values: 800x40
      - series: ociperf_descriptors{instance="bad"}
        values: 950x40
      - series: ociperf_descriptor_budget{instance="good"}
        values: 1000x40
      - series: ociperf_descriptor_budget{instance="bad"}
        values: 1000x40
      - series: ociperf_lost_samples_total{instance="good"}
        values: 0+60x40
      - series: ociperf_lost_samples_total{instance="bad"}
        values: 0+6000x40
      - series: ociperf_event_running_ratio{instance="good", id="1", event="cycles"}
        values: 0.8x40
      - series: ociperf_event_running_ratio{instance="bad", id="1", event="cycles"}
        values: 0.2x40
    alert_rule_test:
      - alertname: OciperfStale
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: The numbers of bad are over 5 minutes old.
              description: The collector has stopped, cannot write, or is not scraped. Run `ociperf doctor` there.
      - alertname: OciperfCannotSaveState
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: The totals of bad stand still.
              description: The collector cannot write its state file. Its log names the cause.
      - alertname: OciperfRefusesContainers
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: Some containers on bad are not counted.
              description: The collector's log gives the reason for each refusal.
      - alertname: OciperfLateStarts
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: bad, severity: info}
            exp_annotations:
              summary: Containers on bad start before their counters are open.
              description: The collector answers too slowly. Give it CPU time, or raise the hook's --timeout.
      - alertname: OciperfDescriptorsRunOut
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: bad, severity: warning}
            exp_annotations:
              summary: The collector on bad will soon refuse containers.
              description: It uses over 90% of its descriptors. Raise LimitNOFILE, or count fewer events.
      - alertname: OciperfLosesSamples
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: bad, severity: info}
            exp_annotations:
              summary: Profiles on bad lack samples.
              description: Lower the frequency, or raise ring-size.
      - alertname: OciperfCountsAreEstimates
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: bad, severity: info}
            exp_annotations:
              summary: Some counts on bad are scaled from under a quarter of the time.
              description: More hardware events are asked for than the CPU can count at once. Count fewer.

  - name: a host whose series vanish is stale too
    interval: 1m
    input_series:
      - series: ociperf_last_read_time_seconds{instance="gone"}
        values: 0+60x10 stale
    alert_rule_test:
      - alertname: OciperfStale
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: gone, severity: warning}
            exp_annotations:
              summary: The numbers of gone are over 5 minutes old.
              description: The collector has stopped, cannot write, or is not scraped. Run `ociperf doctor` there.

  - name: containers that are held back, beside ones that hardly are
    interval: 1m
    input_series:
      - series: ociperf_cpu_seconds_total{id="1", instance="a", name="jvm", namespace="prod", pod="shop-0", container="jvm"}
        values: 0+30x60
      - series: ociperf_cpu_throttled_seconds_total{id="1", instance="a", name="jvm", namespace="prod", pod="shop-0", container="jvm"}
        values: 0+20x60
      - series: ociperf_cpu_wait_caused_seconds_total{id="1", instance="a", name="jvm", namespace="prod", pod="shop-0", container="jvm"}
        values: 0+6x60
      - series: ociperf_cpu_seconds_total{id="2", instance="a", name="encoder"}
        values: 0+240x60
      - series: ociperf_cpu_throttled_seconds_total{id="2", instance="a", name="encoder"}
        values: 0+20x60
      - series: ociperf_cpu_wait_caused_seconds_total{id="2", instance="a", name="encoder"}
        values: 0+45x60
      - series: ociperf_cpu_seconds_total{id="3", instance="a", name="idle"}
        values: 0+0.1x60
      - series: ociperf_cpu_throttled_seconds_total{id="3", instance="a", name="idle"}
        values: 0+0.2x60
    alert_rule_test:
      - alertname: OciperfContainerThrottled
        eval_time: 10m
        exp_alerts: []
      - alertname: OciperfContainerThrottled
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: a, name: jvm, namespace: prod, pod: shop-0, container: jvm, severity: warning}
            exp_annotations:
              summary: A CPU limit holds back prod/shop-0/jvm on a.
              description: It is throttled for over a quarter of its CPU time. `ociperf why` names the limit to raise.
      - alertname: OciperfNoisyNeighbour
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: a, name: encoder, severity: warning}
            exp_annotations:
              summary: Other containers on a wait behind encoder.
              description: It makes them wait over half a second in each second. Move it to other CPUs, or limit it.

  - name: an OOM kill in a series that is back, and none in a host that is
    interval: 1m
    input_series:
      - series: ociperf_series_left_out{instance="a"}
        values: 0x210
      - series: ociperf_image_oom_kills_total{instance="a", image="nightly"}
        values: 0x60 _x120 1x30
      - series: ociperf_series_left_out{instance="c"}
        values: 0x60 9x120 0x30
      - series: ociperf_image_oom_kills_total{instance="c", image="left-out"}
        values: 1x60 _x120 1x30
      - series: ociperf_series_left_out{instance="b"}
        values: 0x60 _x120 0x30
      - series: ociperf_image_oom_kills_total{instance="b", image="long-ago"}
        values: 1x60 _x120 1x30
    alert_rule_test:
      - alertname: OciperfOomKill
        eval_time: 190m
        exp_alerts:
          - exp_labels: {instance: a, image: nightly, severity: warning}
            exp_annotations:
              summary: A container on a had a process killed for lack of memory.
              description: Its image is 'nightly'. `ociperf runs --sort oom-kills --since 1h` or `ociperf ls --wide` finds it.

  - name: an OOM kill, also in an image's first run
    interval: 1m
    input_series:
      - series: ociperf_image_oom_kills_total{instance="a", image="shop"}
        values: 0x34 1x30
      - series: ociperf_image_oom_kills_total{instance="a", image="new"}
        values: _x35 1x30
      - series: ociperf_image_oom_kills_total{instance="a", image="long-ago"}
        values: 3x65
      - series: ociperf_image_oom_kills_total{instance="a", image="healthy"}
        values: _x35 0x30
    alert_rule_test:
      - alertname: OciperfOomKill
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: a, image: shop, severity: warning}
            exp_annotations:
              summary: A container on a had a process killed for lack of memory.
              description: Its image is 'shop'. `ociperf runs --sort oom-kills --since 1h` or `ociperf ls --wide` finds it.
          - exp_labels: {instance: a, image: new, severity: warning}
            exp_annotations:
              summary: A container on a had a process killed for lack of memory.
              description: Its image is 'new'. `ociperf runs --sort oom-kills --since 1h` or `ociperf ls --wide` finds it.
      - alertname: OciperfOomKill
        eval_time: 60m
        exp_alerts: []
