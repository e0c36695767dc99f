# Prometheus rules. They expect the replicas under the job trimtab, with their Pod's namespace as a label.
# docs/operations.md says what to do about each.
groups:
  - name: trimtab
    rules:
      - alert: TrimtabDown
        expr: absent(up{job="trimtab"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the trimtab host can be scraped.
      - alert: TrimtabReplicaDown
        expr: up{job="trimtab"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The trimtab replica {{ $labels.instance }} cannot be scraped.
      - alert: TrimtabNoLeader
        expr: max by (namespace, name) (leader_election_master_status{job="trimtab"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica holds the Lease {{ $labels.name }}, so its Handlers do not run.
      - alert: TrimtabRestarting
        expr: changes(process_start_time_seconds{job="trimtab"}[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: The trimtab replica {{ $labels.instance }} keeps restarting.
      - alert: TrimtabAPIErrors
        expr: |
          sum by (namespace) (rate(rest_client_requests_total{job="trimtab", code=~"5..|429|<error>"}[5m]))
            / sum by (namespace) (rate(rest_client_requests_total{job="trimtab"}[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of trimtab's API requests fail or are throttled."
      - alert: TrimtabWatchesStall
        expr: sum by (namespace) (increase(trimtab_watch_stalls_total{job="trimtab"}[30m])) > 3
        labels: {severity: warning}
        annotations:
          summary: Watches keep falling silent, so changes reach controllers late.
      - alert: TrimtabHandlerNotReady
        expr: max by (namespace, handler) (trimtab_handler_condition{job="trimtab", type="Ready", status="False", reason!="Suspended"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The Handler {{ $labels.handler }} does not run its spec.
      - alert: TrimtabRunsFailing
        expr: |
          sum by (namespace, handler, controller) (rate(controller_runtime_reconcile_errors_total{job="trimtab"}[30m]))
            / sum by (namespace, handler, controller) (rate(controller_runtime_reconcile_total{job="trimtab"}[30m])) > 0.5
        # Longer than the window, so that one burst does not fire it. The window spans the longest back-off.
        for: 35m
        labels: {severity: warning}
        annotations:
          summary: Most runs of {{ $labels.controller }} in the Handler {{ $labels.handler }} fail.
      - alert: TrimtabRunsKilled
        expr: sum by (namespace, handler, controller) (rate(controller_runtime_reconcile_panics_total{job="trimtab"}[30m])) > 0
        for: 35m
        labels: {severity: warning}
        annotations:
          summary: Runs of {{ $labels.controller }} in the Handler {{ $labels.handler }} keep panicking or passing a limit.
      - alert: TrimtabQueueSlow
        expr: |
          histogram_quantile(0.9,
            sum by (namespace, handler, controller, le) (rate(workqueue_queue_duration_seconds_bucket{job="trimtab"}[5m]))) > 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Objects wait over 30s for {{ $labels.controller }} in the Handler {{ $labels.handler }}.
      - alert: TrimtabChurn
        expr: sum by (namespace, handler, controller) (increase(trimtab_churn_reports_total{job="trimtab"}[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.controller }} in the Handler {{ $labels.handler }} keeps waking itself, or fights another writer."
      - alert: TrimtabWebhookErrors
        # A refusal is a verdict, and has the code 200.
        expr: |
          sum by (namespace, handler, webhook) (rate(controller_runtime_webhook_requests_total{job="trimtab", code!="200"}[10m]))
            / sum by (namespace, handler, webhook) (rate(controller_runtime_webhook_requests_total{job="trimtab"}[10m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The webhook {{ $labels.webhook }} gives no verdict on {{ $value | humanizePercentage }} of its requests.
      - alert: TrimtabWebhookSlow
        expr: |
          histogram_quantile(0.9,
            sum by (namespace, handler, webhook, le) (rate(controller_runtime_webhook_latency_seconds_bucket{job="trimtab"}[10m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Requests wait over 1s for the webhook {{ $labels.webhook }}.
