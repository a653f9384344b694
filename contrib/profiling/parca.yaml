# Parca pulls one CPU profile of all containers from each host's `ociperf serve --profiles`. The collectors
# need `continuous-frequency`. docs/guides/profile-servers.md has the limits, and what was checked.
# /etc/parca/ociperf-token is a copy of the servers' token.
object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: ./data

scrape_configs:
  - job_name: ociperf
    # Each pull has the samples since the last one. Parca demands a timeout above the interval.
    scrape_interval: 30s
    scrape_timeout: 45s
    authorization:
      credentials_file: /etc/parca/ociperf-token
    static_configs:
      # One for each host.
      - targets: ["127.0.0.1:9747"]
        labels:
          # Parca's address may change, so it goes by a name. Give each replica its own.
          # Not in `params`, to which Parca adds another `seconds` for each target.
          __param_puller: parca
    profiling_config:
      # Only Go programs have these. process_cpu keeps its defaults, with which Parca sends `seconds`.
      pprof_config:
        memory: {enabled: false}
        block: {enabled: false}
        goroutine: {enabled: false}
        mutex: {enabled: false}
