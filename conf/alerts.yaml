# Example rules for Prometheus. Scrape the port `metrics` of the pods in byway-system as the job `byway`.
# For the Prometheus Operator, put `groups` under a PrometheusRule's `spec`.
groups:
  - name: byway
    rules:
      - alert: BywayDaemonDown
        expr: up{job="byway"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} doesn't answer"
          description: Connections go on. If it is an agent, its node's pods miss every change of backends.
      - alert: BywayNoLeader
        expr: absent(byway_controller_leader == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No controller holds the Lease
          description: EndpointSlices are not updated, so connections go to pods that have gone.
      - alert: BywayPluginNotInPlace
        expr: byway_plugin_in_place == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The plugin is not in place on {{ $labels.instance }}
          description: New pods there may start without their networks. `byway status` names the cause.
      - alert: BywayPodsFailToStart
        expr: increase(byway_plugin_failures_total{verb="ADD"}[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: ADD keeps failing on {{ $labels.instance }}
          description: The pods' Events have the cause, as has plugin.log in the node's state directory.
      - alert: BywaySyncFailing
        expr: increase(byway_sync_failures_total[5m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The queue {{ $labels.queue }} keeps failing on {{ $labels.instance }}
          description: That daemon's log has the cause.
      - alert: BywayQueueBacklog
        expr: min_over_time(byway_queue_depth[10m]) > 100
        labels: { severity: warning }
        annotations:
          summary: The queue {{ $labels.queue }} doesn't drain on {{ $labels.instance }}
          description: Changes come faster than that daemon applies them. It may be short of CPU.
      - alert: BywayProgrammingSlow
        expr: histogram_quantile(0.99, rate(byway_programming_duration_seconds_bucket[5m])) > 2.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Changes take {{ $value | humanizeDuration }} to reach the pods on {{ $labels.instance }}
          description: Meanwhile new connections may go to backends that have left.
      - alert: BywayAddressesNotReleased
        expr: increase(byway_garbage_total{outcome=~"failed|unseen"}[10m]) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Dead pods keep their addresses on {{ $labels.instance }}
          description: '`byway cleanup` on that node says which, and why.'
      - alert: BywayRulesKeepVanishing
        expr: increase(byway_repairs_total[10m]) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Something keeps removing Byway's {{ $labels.what }} from pods on {{ $labels.instance }}
          description: The agent restores them, but connections fail until it does.
      - alert: BywayWatchBehind
        expr: max by (instance, resource) (byway_watch_behind) == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} no longer follows {{ $labels.resource }}'
          description: It works from what it last knew. Its log has the API server's answer.
