# Rules for Prometheus. They expect the labels `job="byway"` and, on gateways, `balancer`: see docs/observability.md.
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
      - alert: BywayRulesMemoryHigh
        expr: byway_rules_memory_bytes > 2^30
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The rules in pods take about {{ $value | humanize1024 }}B of kernel memory on {{ $labels.instance }}
          description: No pod requests that memory. Reserve it on the node, or spread the Services over more networks.
      - alert: BywayServicesWithoutBackends
        expr: sum by (network, namespace, service) (byway_services_without_backends) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: >-
            {{ if $labels.service }}{{ $labels.namespace }}/{{ $labels.service }} has no backend{{ else }}Services
            without a backend on {{ or $labels.network "networks that don't exist" }}: {{ $value }}{{ end }}
          description: Connections are refused. `byway status -A` lists such Services, and `byway explain` gives the cause.
      - alert: BywayRangeNearlyFull
        expr: >-
          max by (range, network_name, attachment) (1 - byway_range_addresses_free /
          (byway_range_addresses_used + byway_range_addresses_reserved + byway_range_addresses_free)) > 0.9
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The range {{ $labels.range }} of {{ $labels.attachment }} has given {{ $value | humanizePercentage }} of its addresses
          description: Once it is full, no new pod starts on its attachments. Widen it, or see `byway status -A` for addresses that deleted pods hold.
      - alert: BywayPoolNotReady
        expr: max by (pool) (byway_pool_ready) == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The pool {{ $labels.pool }} gives no addresses
          description: '`byway status` has the cause. Addresses in use stay.'
      - alert: BywayPoolNearlyFull
        expr: >-
          max by (pool, family) (byway_pool_addresses_used{allocation="Auto"} /
          (byway_pool_addresses_used + byway_pool_addresses_free)) > 0.9
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The pool {{ $labels.pool }} has given {{ $value | humanizePercentage }} of its {{ $labels.family }} addresses
          description: Once the network's pools are full, new claims stay Pending. Add a pool.
      - alert: BywayClaimsPending
        expr: max by (class) (byway_claims{phase="Pending"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Claims of {{ or $labels.class "classes that don't exist" }} wait for an address or for bandwidth
          description: Their Services can't be reached from outside. `byway status -A` lists them, with the cause.
      - alert: BywayBalancerDown
        expr: max by (balancer) (byway_balancer_ready) == 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: No gateway answers for the addresses of {{ $labels.balancer }}
          description: Its Services can't be reached from outside. `byway status` has the cause.
      - alert: BywayBalancerDegraded
        expr: max by (balancer) (byway_balancer_gateways_desired - byway_balancer_gateways_ready) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.balancer }} has fewer ready gateways than its class asks for'
          description: It may not survive the loss of its holder. `byway status` has the cause.
      - alert: BywayBalancerFlapping
        expr: sum by (balancer) (increase(byway_balancer_failovers_total{cause="failed"}[30m])) > 2.5
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.balancer }} keeps failing over'
          description: Each failover pauses its traffic. Its `Failover` Events name the nodes.
      - alert: BywayBalancerHasSeveralHolders
        expr: sum by (balancer) (byway_gateway_holder{balancer!=""}) > 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: '{{ $value }} gateways hold the addresses of {{ $labels.balancer }}'
          description: They don't hear each other. Check that the network carries IP protocol 112 between their nodes.
      - alert: BywayBgpSessionDown
        expr: min by (balancer, peer) (byway_gateway_bgp_session_up) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A gateway of {{ $labels.balancer }} has no BGP session with {{ $labels.peer }}
          description: That router sends it no traffic. `byway status` has each session, with the cause.
      - alert: BywayConnectionsNotShared
        expr: max by (balancer) (byway_gateway_replicas{state="unsynced"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The gateways of {{ $labels.balancer }} don't share their connections
          description: A failover would end them. Check that the network carries TCP port 3780 between their nodes.
