# Alerts on PoolPolicy's /metrics, for the scrape job that docs/operations.md shows.
groups:
  - name: poolpolicy
    rules:
      - alert: PoolPolicyDown
        expr: up{job="poolpolicy"} == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "PoolPolicy does not answer. Nodes keep their files, and budgets are not counted."}
      - alert: PoolPolicyServiceDown
        expr: poolpolicy_service_up == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "PoolPolicy's {{ $labels.service }} is dead, hung or full. The banner says what that stops."}
      - alert: PoolPolicyPollIncomplete
        expr: poolpolicy_poll_complete == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Polls have stopped, or a daemon does not answer them. The banner names it."}
      - alert: PoolPolicyCriticalFinding
        expr: sum by (kind) (poolpolicy_findings{severity="critical", state="open", kind!="silent"}) > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $value }} open finding(s) of the kind {{ $labels.kind }}. See /findings/."}
      - alert: PoolPolicyFinding
        expr: sum by (kind) (poolpolicy_findings{severity="warning", state="open"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} open finding(s) of the kind {{ $labels.kind }}. See /findings/."}
      - alert: PoolPolicyWebhookFailing
        expr: poolpolicy_webhook_messages_failing > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "A webhook's receiver does not take its messages. See /policy/webhooks/."}
