# Alert rules for Prometheus. They take each job for one deployment, or one cell.
groups:
  - name: novasched
    rules:
      - alert: NovaschedDown
        expr: sum by (job) (novasched_ready) == 0 or absent(novasched_ready)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No worker serves, so nothing can be scheduled. Look at /readyz and at NATS."
      - alert: NovaschedWorkerNotReady
        expr: novasched_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not serve. Its /readyz says why."
      - alert: NovaschedCopyLost
        expr: max by (job) (novasched_journal_current_copies) < max by (job) (novasched_journal_copies)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A copy of the journal is not current. novasched cluster status says which."
      - alert: NovaschedReloadFailed
        expr: novasched_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} found a mistake in its settings, and would not start again. Its log names it."
      - alert: NovaschedUnavailable
        expr: sum by (job) (rate(novasched_decisions_total{outcome="unavailable"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "The workers are overloaded, or the journal cannot be written. Look at novasched_queued_requests and at NATS's disk."
      - alert: NovaschedRebuilt
        expr: increase(novasched_rebuilds_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} fell far behind, or the journal was replaced and claims may be lost. Look at its log."
      - alert: NovaschedRefusals
        expr: sum by (job, filter) (rate(novasched_decisions_total{outcome="refused"}[15m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "Requests keep finding no host. novasched explain says why."
      - alert: NovaschedZoneFull
        expr: max by (job, zone, class) ((novasched_usage + novasched_held) / (novasched_capacity > 0)) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Zone {{ $labels.zone }} uses or holds {{ $value | humanizePercentage }} of its {{ $labels.class }}."
      # The pace is that of the last two weeks. Less than three days of samples say too little, as while a zone is first filled.
      - alert: NovaschedZoneRunsOut
        expr: |
          deriv(max by (job, zone, class) (novasched_usage + novasched_held)[2w:1h]) * 14 * 86400
            > clamp_min(max by (job, zone, class) ((novasched_capacity > 0) - novasched_usage - novasched_held), 0)
          and count_over_time(max by (job, zone, class) (novasched_usage)[2w:1h]) >= 72
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "At the pace of the last two weeks, zone {{ $labels.zone }} runs out of {{ $labels.class }} within the next two."
      - alert: NovaschedReservationShort
        expr: max by (job, reservation) (novasched_reservation_short) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The reservation {{ $labels.reservation }} holds less than it should. See novasched reservation list."
      - alert: NovaschedZoneLost
        expr: max by (job, zone) (novasched_capacity{class="MEMORY_MB"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No node of zone {{ $labels.zone }} is up and enabled."
      - alert: NovaschedHostsDown
        expr: max by (job) (novasched_hosts{state="down"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Hosts have stopped heartbeating, or are forced down. novasched hosts lists them."
      - alert: NovaschedClaimsExpire
        expr: max by (job) (increase(novasched_expired_claims_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Instances were placed, and neither reported nor released. Look at the callers and at the nodes' reports."
      - alert: NovaschedBadReports
        expr: max by (job, kind) (increase(novasched_dropped_events_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A node's {{ $labels.kind }}s are dropped, and its state is going stale. novasched hosts says why."
      - alert: NovaschedOverLimit
        expr: max by (job, limit) (increase(novasched_over_limit_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The limit {{ $labels.limit }} refuses reports, changes or claims. Look at a worker's log."
      - alert: NovaschedEventsLost
        expr: sum by (job) (increase(novasched_lost_events_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Events were not published. novasched events --after reads them from the journal."
      - alert: NovaschedNoBridge
        expr: max by (job) (novasched_openstack_taking_calls) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No bridge takes Nova's calls. A bridge's /readyz and its log say why."
      - alert: NovaschedSeparateBridges
        expr: max by (job) (novasched_openstack_separate_bridges) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Bridges of one cloud use separate journals, so server groups may not hold. Start them with --cluster."
      - alert: NovaschedBridgeFails
        expr: sum by (job, outcome) (increase(novasched_openstack_calls_total{outcome=~"failed|late|unsupported|malformed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Nova's calls have ended as {{ $labels.outcome }}. Look at the bridge's log, and at novasched events refused --since 1h."
