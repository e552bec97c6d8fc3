# Prometheus rules for the metrics of hm-metrics. Name this file under rule_files, and adjust the
# times to your streams.
groups:
  - name: hm-consume
    rules:
      - alert: HmConsumeHalted
        expr: hm_consume_state{state="halted"} == 1 or hm_consume_readable == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.stream }} has halted or cannot be read; see hm-consume --status"

      # Whatever the cause: an outage, a stuck or slow handler, or no consumer at all.
      - alert: HmConsumeBehind
        expr: hm_consume_oldest_age_seconds > 1800
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.stream }} is over 30 minutes behind"

      - alert: HmConsumeEntriesPutAside
        expr: hm_consume_dead_letters + hm_consume_set_aside_entries > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.stream }} has dead letters, or entries that were set aside"

      # All that hm-consume --status marks. The rules above tell some of those causes apart.
      - alert: HmConsumeNeedsPerson
        expr: hm_consume_needs_person == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.stream }} needs a person; see hm-consume --status"

      # The other rules see nothing once the metrics stop coming.
      - alert: HmConsumeMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?hm.prom"} > 600 or absent(hm_consume_readable)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "hm-metrics has stopped writing"
