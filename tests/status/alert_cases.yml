# For `promtool test rules`. Each alert has a job for which it must fire, beside those for which it must not.
rule_files: [../../monitoring/prometheus-rules.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="gone", instance="a:1"}', values: 1x5 0x30}
      - {series: 'millrace_workers{job="gone", instance="a:1"}', values: 2x5 stale}
      - {series: 'up{job="well"}', values: 1x35}
      - {series: 'millrace_workers{job="well"}', values: 2x35}
      - {series: 'up{job="not_millrace"}', values: 0x35}
    alert_rule_test:
      - {alertname: MillraceJobDown, eval_time: 7m}
      - alertname: MillraceJobDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: gone, instance: "a:1", severity: critical}
            exp_annotations: {summary: "gone at a:1 does not answer"}

  - interval: 1m
    input_series:
      - {series: 'millrace_ready{job="stuck"}', values: 0x20}
      - {series: 'millrace_ready{job="restoring"}', values: 1x10 0x10}
      - {series: 'millrace_uptime_seconds{job="looping"}', values: 5 65 5 65 5 65 5+60x14}
      - {series: 'millrace_uptime_seconds{job="deployed"}', values: 900 960 5+60x18}
      - {series: 'millrace_stalls{job="stuck"}', values: 0x10 1x10}
      - {series: 'millrace_stalls{job="hiccup"}', values: 0x18 1x2}
    alert_rule_test:
      - alertname: MillraceJobNotReady
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: stuck, severity: warning}
            exp_annotations: {summary: stuck has been starting or stopping for 15 minutes}
      - alertname: MillraceJobRestarting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: looping, severity: critical}
            exp_annotations: {summary: looping has restarted 3 times in 30 minutes}
      - alertname: MillraceStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: stuck, severity: critical}
            exp_annotations: {summary: "A function, watermark or checkpoint of stuck stands still; /healthz names it"}

  - interval: 1m
    input_series:
      - {series: 'millrace_job_info{job="well", name="x", state="running"}', values: 1x20}
      - {series: 'millrace_uptime_seconds{job="well"}', values: 0+60x20}
      - {series: 'millrace_checkpoint_interval_seconds{job="well"}', values: 10x20}
      - {series: 'millrace_checkpoint_timestamp_seconds{job="well"}', values: 0+60x20}
      - {series: 'millrace_job_info{job="ceased", name="x", state="running"}', values: 1x20}
      - {series: 'millrace_uptime_seconds{job="ceased"}', values: 0+60x20}
      - {series: 'millrace_checkpoint_interval_seconds{job="ceased"}', values: 10x20}
      - {series: 'millrace_checkpoint_timestamp_seconds{job="ceased"}', values: 0+60x5 300x14}
      - {series: 'millrace_job_info{job="never", name="x", state="running"}', values: 1x20}
      - {series: 'millrace_uptime_seconds{job="never"}', values: 0+60x20}
      - {series: 'millrace_checkpoint_interval_seconds{job="never"}', values: 10x20}
      - {series: 'millrace_job_info{job="standby", name="x", state="waiting for its lease"}', values: 1x20}
      - {series: 'millrace_uptime_seconds{job="standby"}', values: 0+60x20}
      - {series: 'millrace_checkpoint_interval_seconds{job="standby"}', values: 10x20}
      - {series: 'millrace_job_info{job="resumed", name="x", state="running"}', values: 1x20}
      - {series: 'millrace_uptime_seconds{job="resumed"}', values: 0+60x20}
      - {series: 'millrace_checkpoint_interval_seconds{job="resumed"}', values: 1800x20}
      - {series: 'millrace_checkpoint_timestamp_seconds{job="resumed"}', values: -86400x20}
      - {series: 'millrace_job_info{job="takes_none", name="x", state="running"}', values: 1x20}
      - {series: 'millrace_uptime_seconds{job="takes_none"}', values: 0+60x20}
    alert_rule_test:
      - alertname: MillraceCheckpointsLate
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: ceased, severity: critical}
            exp_annotations: {summary: ceased has taken no checkpoint for 15m 0s}
          - exp_labels: {job: never, severity: critical}
            exp_annotations: {summary: never has taken no checkpoint for 20m 0s}

  - interval: 1m
    input_series:
      - {series: 'millrace_watermark_lag_seconds{job="slow"}', values: 600+30x20}
      - {series: 'millrace_watermark_lag_seconds{job="catching_up"}', values: 9000-30x20}
      - {series: 'millrace_watermark_lag_seconds{job="patient"}', values: 3600x20}
      - {series: 'millrace_step_late_elements_total{job="j", step="Sum"}', values: 0x15 4x5}
      - {series: 'millrace_step_late_elements_total{job="j", step="Once"}', values: 0 9x20}
      - {series: 'millrace_step_input_elements_total{job="j", step="Parse"}', values: 0+1000x20}
      - {series: 'millrace_step_failed_elements_total{job="j", step="Parse"}', values: 0+50x20}
      - {series: 'millrace_step_input_elements_total{job="j", step="Rarely"}', values: 0+1000x20}
      - {series: 'millrace_step_failed_elements_total{job="j", step="Rarely"}', values: 0+1x20}
      - {series: 'millrace_resident_memory_bytes{job="tight"}', values: 95x20}
      - {series: 'millrace_usable_memory_bytes{job="tight"}', values: 100x20}
      - {series: 'millrace_resident_memory_bytes{job="roomy"}', values: 60x20}
      - {series: 'millrace_usable_memory_bytes{job="roomy"}', values: 100x20}
    alert_rule_test:
      - alertname: MillraceFallingBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: slow, severity: warning}
            exp_annotations: {summary: "The watermark of slow is 20m 0s behind, and falling back"}
      - alertname: MillraceDroppingLateElements
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: j, step: Sum, severity: warning}
            exp_annotations: {summary: Step Sum of j drops elements as late}
      - alertname: MillraceElementsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: j, step: Parse, severity: warning}
            exp_annotations: {summary: Step Parse of j fails on 5% of its input}
      - alertname: MillraceMemoryNearLimit
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: tight, severity: warning}
            exp_annotations: {summary: tight uses 95% of the memory that it may}
