# For `promtool test rules`. Each alert has series that fire it, beside some that come close and must not.
rule_files: [../../../deploy/chart/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one replica goes, and then the other
    interval: 1m
    input_series:
      - {series: 'up{job="trimtab", instance="a"}', values: 0x40}
      - {series: 'up{job="trimtab", instance="b"}', values: 1x20 0x20}
      - {series: 'up{job="other", instance="c"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 14m, alertname: TrimtabReplicaDown}
      - eval_time: 20m
        alertname: TrimtabReplicaDown
        exp_alerts:
          - exp_labels: {severity: warning, job: trimtab, instance: a}
            exp_annotations: {summary: The trimtab replica a cannot be scraped.}
      - {eval_time: 24m, alertname: TrimtabDown}
      - eval_time: 27m
        alertname: TrimtabDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No replica of the trimtab host can be scraped.}

  - name: one shard is handed over, and another has no holder
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{job="trimtab", instance="a", name="trimtab-0"}', values: 1 1 0x10}
      - {series: 'leader_election_master_status{job="trimtab", instance="b", name="trimtab-0"}', values: 0 0 0 1x10}
      - {series: 'leader_election_master_status{job="trimtab", instance="a", name="trimtab-1"}', values: 1 0x10}
    alert_rule_test:
      - eval_time: 8m
        alertname: TrimtabNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, name: trimtab-1}
            exp_annotations: {summary: "No replica holds the Lease trimtab-1, so its Handlers do not run."}

  - name: three restarts, and one
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="trimtab", instance="a"}', values: 1x3 2x3 3x3 4x3}
      - {series: 'process_start_time_seconds{job="trimtab", instance="b"}', values: 1x3 2x12}
    alert_rule_test:
      - eval_time: 15m
        alertname: TrimtabRestarting
        exp_alerts:
          - exp_labels: {severity: warning, job: trimtab, instance: a}
            exp_annotations: {summary: The trimtab replica a keeps restarting.}

  - name: throttling and silence count, and misses and conflicts do not
    interval: 1m
    input_series:
      - {series: 'rest_client_requests_total{job="trimtab", namespace="sick", code="200"}', values: 0+70x25}
      - {series: 'rest_client_requests_total{job="trimtab", namespace="sick", code="429"}', values: 0+10x25}
      - {series: 'rest_client_requests_total{job="trimtab", namespace="sick", code="503"}', values: 0+10x25}
      - {series: 'rest_client_requests_total{job="trimtab", namespace="sick", code="<error>"}', values: 0+10x25}
      - {series: 'rest_client_requests_total{job="trimtab", namespace="well", code="404"}', values: 0+50x25}
      - {series: 'rest_client_requests_total{job="trimtab", namespace="well", code="409"}', values: 0+50x25}
      - {series: 'rest_client_requests_total{job="trimtab", namespace="well", code="500"}', values: 0+1x25}
      - {series: 'trimtab_watch_stalls_total{job="trimtab", namespace="sick", resource="pods"}', values: 1+1x25}
      - {series: 'trimtab_watch_stalls_total{job="trimtab", namespace="well", resource="pods"}', values: 1x10 2x15}
    alert_rule_test:
      - eval_time: 20m
        alertname: TrimtabAPIErrors
        exp_alerts:
          - exp_labels: {severity: warning, namespace: sick}
            exp_annotations: {summary: 30% of trimtab's API requests fail or are throttled.}
      - eval_time: 20m
        alertname: TrimtabWatchesStall
        exp_alerts:
          - exp_labels: {severity: warning, namespace: sick}
            exp_annotations: {summary: "Watches keep falling silent, so changes reach controllers late."}

  - name: an object that fails at the longest back-off, and one burst of failures
    interval: 1m
    input_series:
      - {series: 'controller_runtime_reconcile_total{job="trimtab", handler="a/stuck", controller="c"}', values: &stuck 0 1x17 2x17 3x17}
      - {series: 'controller_runtime_reconcile_errors_total{job="trimtab", handler="a/stuck", controller="c"}', values: *stuck}
      - {series: 'controller_runtime_reconcile_panics_total{job="trimtab", handler="a/stuck", controller="c"}', values: *stuck}
      - {series: 'controller_runtime_reconcile_total{job="trimtab", handler="a/burst", controller="c"}', values: &burst 0 20x54}
      - {series: 'controller_runtime_reconcile_errors_total{job="trimtab", handler="a/burst", controller="c"}', values: *burst}
      - {series: 'controller_runtime_reconcile_panics_total{job="trimtab", handler="a/burst", controller="c"}', values: *burst}
      - {series: 'controller_runtime_reconcile_total{job="trimtab", handler="a/busy", controller="c"}', values: 0+100x54}
      - {series: 'controller_runtime_reconcile_errors_total{job="trimtab", handler="a/busy", controller="c"}', values: 0+10x54}
    alert_rule_test:
      - {eval_time: 25m, alertname: TrimtabRunsFailing}
      - {eval_time: 25m, alertname: TrimtabRunsKilled}
      - eval_time: 40m
        alertname: TrimtabRunsFailing
        exp_alerts:
          - exp_labels: {severity: warning, handler: a/stuck, controller: c}
            exp_annotations: {summary: Most runs of c in the Handler a/stuck fail.}
      - eval_time: 40m
        alertname: TrimtabRunsKilled
        exp_alerts:
          - exp_labels: {severity: warning, handler: a/stuck, controller: c}
            exp_annotations: {summary: Runs of c in the Handler a/stuck keep panicking or passing a limit.}

  - name: a long queue, and a short one
    interval: 1m
    input_series:
      - {series: 'workqueue_queue_duration_seconds_bucket{job="trimtab", handler="a/slow", controller="c", le="30"}', values: 0+50x25}
      - {series: 'workqueue_queue_duration_seconds_bucket{job="trimtab", handler="a/slow", controller="c", le="60"}', values: 0+60x25}
      - {series: 'workqueue_queue_duration_seconds_bucket{job="trimtab", handler="a/slow", controller="c", le="+Inf"}', values: 0+100x25}
      - {series: 'workqueue_queue_duration_seconds_bucket{job="trimtab", handler="a/fast", controller="c", le="30"}', values: 0+95x25}
      - {series: 'workqueue_queue_duration_seconds_bucket{job="trimtab", handler="a/fast", controller="c", le="60"}', values: 0+99x25}
      - {series: 'workqueue_queue_duration_seconds_bucket{job="trimtab", handler="a/fast", controller="c", le="+Inf"}', values: 0+100x25}
    alert_rule_test:
      - eval_time: 20m
        alertname: TrimtabQueueSlow
        exp_alerts:
          - exp_labels: {severity: warning, handler: a/slow, controller: c}
            exp_annotations: {summary: Objects wait over 30s for c in the Handler a/slow.}

  - name: churn is shown for an hour
    interval: 1m
    input_series:
      - {series: 'trimtab_churn_reports_total{job="trimtab", handler="a/h", controller="c"}', values: 0 0 1x70}
    alert_rule_test:
      - eval_time: 5m
        alertname: TrimtabChurn
        exp_alerts:
          - exp_labels: {severity: info, handler: a/h, controller: c}
            exp_annotations: {summary: "c in the Handler a/h keeps waking itself, or fights another writer."}
      - {eval_time: 65m, alertname: TrimtabChurn}

  - name: a Handler that does not load, and one that is suspended
    interval: 1m
    input_series:
      - {series: 'trimtab_handler_condition{job="trimtab", handler="a/x", type="Ready", status="False", reason="InvalidModule"}', values: 1x20}
      - {series: 'trimtab_handler_condition{job="trimtab", handler="a/y", type="Ready", status="False", reason="Suspended"}', values: 1x20}
    alert_rule_test:
      - eval_time: 16m
        alertname: TrimtabHandlerNotReady
        exp_alerts:
          - exp_labels: {severity: warning, handler: a/x}
            exp_annotations: {summary: The Handler a/x does not run its spec.}

  - name: a webhook that keeps failing, and one that failed once
    interval: 1m
    input_series:
      - {series: 'controller_runtime_webhook_requests_total{job="trimtab", handler="a/h", webhook="/validate/a/h/bad", code="200"}', values: 0+9x30}
      - {series: 'controller_runtime_webhook_requests_total{job="trimtab", handler="a/h", webhook="/validate/a/h/bad", code="500"}', values: 0+3x30}
      - {series: 'controller_runtime_webhook_requests_total{job="trimtab", handler="a/h", webhook="/mutate/a/h/good", code="200"}', values: 0+9x30}
      - {series: 'controller_runtime_webhook_requests_total{job="trimtab", handler="a/h", webhook="/mutate/a/h/good", code="503"}', values: 0x15 50x15}
    alert_rule_test:
      - eval_time: 20m
        alertname: TrimtabWebhookErrors
        exp_alerts:
          - exp_labels: {severity: warning, handler: a/h, webhook: /validate/a/h/bad}
            exp_annotations: {summary: The webhook /validate/a/h/bad gives no verdict on 25% of its requests.}

  - name: a slow webhook, and a fast one
    interval: 1m
    input_series:
      - {series: 'controller_runtime_webhook_latency_seconds_bucket{job="trimtab", handler="a/slow", webhook="/convert/a/slow", le="1"}', values: 0+50x25}
      - {series: 'controller_runtime_webhook_latency_seconds_bucket{job="trimtab", handler="a/slow", webhook="/convert/a/slow", le="2.5"}', values: 0+100x25}
      - {series: 'controller_runtime_webhook_latency_seconds_bucket{job="trimtab", handler="a/slow", webhook="/convert/a/slow", le="+Inf"}', values: 0+100x25}
      - {series: 'controller_runtime_webhook_latency_seconds_bucket{job="trimtab", handler="a/fast", webhook="/convert/a/fast", le="1"}', values: 0+95x25}
      - {series: 'controller_runtime_webhook_latency_seconds_bucket{job="trimtab", handler="a/fast", webhook="/convert/a/fast", le="2.5"}', values: 0+100x25}
      - {series: 'controller_runtime_webhook_latency_seconds_bucket{job="trimtab", handler="a/fast", webhook="/convert/a/fast", le="+Inf"}', values: 0+100x25}
    alert_rule_test:
      - eval_time: 20m
        alertname: TrimtabWebhookSlow
        exp_alerts:
          - exp_labels: {severity: warning, handler: a/slow, webhook: /convert/a/slow}
            exp_annotations: {summary: Requests wait over 1s for the webhook /convert/a/slow.}
