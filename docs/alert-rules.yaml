# Prometheus rules for weir. They take the scrape job to be named weir.
# weir's own alerts cover most of these; the first two it cannot send for itself.
groups:
  - name: weir
    rules:
      - alert: WeirDown
        expr: up{job="weir"} == 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "weir at {{ $labels.instance }} does not answer"}
      - alert: WeirHasNoLeader
        expr: absent(weir_leader{job="weir"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No weir process leads, so no task starts"}
      - alert: WeirLoopStalled
        expr: weir_loop_stalled == 1
        labels: {severity: critical}
        annotations: {summary: "The dispatch loop at {{ $labels.instance }} has stalled; restart it"}
      - alert: WeirStoreUnreachable
        expr: weir_store_reachable == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot reach its store, so it accepts and starts nothing"}
      - alert: WeirStoreFull
        expr: max by (job) (weir_store_full) == 1
        labels: {severity: critical}
        annotations: {summary: "The store is nearly out of room, so new tasks are refused"}
      - alert: WeirRejectingTasks
        expr: sum by (job, lane) (increase(weir_rejections_total[5m])) > 0
        labels: {severity: critical}
        annotations: {summary: "Lane {{ $labels.lane }} is full and is rejecting tasks"}
      - alert: WeirLaneFilling
        expr: max by (job, lane) (weir_lane_depth / weir_lane_max_depth) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Lane {{ $labels.lane }} is at {{ $value | humanizePercentage }} of its max_depth"}
      - alert: WeirTasksLate
        expr: max by (job, lane) (weir_oldest_due_age_seconds) > 900
        labels: {severity: warning}
        annotations: {summary: "A task in lane {{ $labels.lane }} has been due for {{ $value | humanizeDuration }}"}
      - alert: WeirAttemptsFailing
        expr: |
          sum by (job, lane) (rate(weir_attempts_total{outcome=~"error|panic|timeout|permanent"}[15m]))
            / sum by (job, lane) (rate(weir_attempts_total[15m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of attempts in lane {{ $labels.lane }} fail"}
      - alert: WeirHandlerStuck
        expr: max by (job, lane) (weir_tasks_overdue) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Handlers in lane {{ $labels.lane }} are running past their timeout"}
      - alert: WeirBreakerOpen
        expr: max by (job, downstream) (weir_downstream_breaker_open) == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Calls to {{ $labels.downstream }} keep failing, so its tasks wait"}
      - alert: WeirScheduleOverdue
        expr: max by (job, schedule) (weir_schedule_overdue) == 1
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Schedule {{ $labels.schedule }} has not fired"}
      - alert: WeirConfigRefused
        expr: weir_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} refused its changed config; try it with weir check"}
      - alert: WeirAlertsDropped
        expr: sum by (job, channel) (increase(weir_alert_messages_total{outcome="dropped"}[1h])) > 0
        labels: {severity: warning}
        annotations: {summary: "Alerts are not reaching channel {{ $labels.channel }}"}
      - alert: WeirFiguresMissing
        expr: weir_scrape_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} cannot read its figures, so other rules cannot fire"}
