# Alerts for Millrace jobs. Name this file under rule_files in Prometheus's configuration, and set the limits to suit
# your job. docs/operating.md says what to do about each.
groups:
  - name: millrace
    rules:
      # The second half tells a Millrace job from the other targets that are down.
      - alert: MillraceJobDown
        expr: up == 0 and last_over_time(millrace_workers[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} at {{ $labels.instance }} does not answer"

      # A standby is ready, so this is a restore or a stop that takes long.
      - alert: MillraceJobNotReady
        expr: millrace_ready == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has been starting or stopping for 15 minutes"

      - alert: MillraceJobRestarting
        expr: resets(millrace_uptime_seconds[30m]) >= 3
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has restarted {{ $value }} times in 30 minutes"

      - alert: MillraceStalled
        expr: millrace_stalls > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A function, watermark or checkpoint of {{ $labels.job }} stands still; /healthz names it"

      # A job that has taken no checkpoint yet goes by its uptime. One that has just resumed gets time to take its first,
      # and a standby takes none.
      - alert: MillraceCheckpointsLate
        expr: >-
          (time() - millrace_checkpoint_timestamp_seconds or millrace_uptime_seconds)
            > 3 * millrace_checkpoint_interval_seconds + 120
          and millrace_uptime_seconds > millrace_checkpoint_interval_seconds
          and ignoring (name, state) millrace_job_info{state="running"}
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has taken no checkpoint for {{ $value | humanizeDuration }}"

      # A job that is far behind but catching up needs nobody.
      - alert: MillraceFallingBehind
        expr: millrace_watermark_lag_seconds > 600 and deriv(millrace_watermark_lag_seconds[10m]) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The watermark of {{ $labels.job }} is {{ $value | humanizeDuration }} behind, and falling back"

      - alert: MillraceDroppingLateElements
        expr: increase(millrace_step_late_elements_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Step {{ $labels.step }} of {{ $labels.job }} drops elements as late"

      - alert: MillraceElementsFailing
        expr: rate(millrace_step_failed_elements_total[10m]) / rate(millrace_step_input_elements_total[10m]) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Step {{ $labels.step }} of {{ $labels.job }} fails on {{ $value | humanizePercentage }} of its input"

      - alert: MillraceMemoryNearLimit
        expr: millrace_resident_memory_bytes / millrace_usable_memory_bytes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} uses {{ $value | humanizePercentage }} of the memory that it may"
