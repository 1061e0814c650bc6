# For "promtool test rules". Two workers of one job, a sample a minute.
rule_files: [../../../docs/deploy/alerts.yml]
tests:
  - name: a healthy deployment fires nothing, and one worker that restarts does not either
    interval: 1m
    input_series:
      - {series: 'novasched_ready{job="j", instance="a"}', values: 1x30}
      - {series: 'novasched_ready{job="j", instance="b"}', values: 1x25 0x4}
      - {series: 'novasched_capacity{job="j", zone="z", class="MEMORY_MB"}', values: 100x30}
      - {series: 'novasched_usage{job="j", zone="z", class="MEMORY_MB"}', values: 80x30}
      - {series: 'novasched_held{job="j", zone="z", class="MEMORY_MB"}', values: 0x30}
      - {series: 'novasched_reservation_short{job="j", reservation="r"}', values: 0x30}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 30m, exp_samples: []}
  - name: no target at all is an outage
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="NovaschedDown", alertstate="firing"})', eval_time: 5m, exp_samples: [{labels: "{}", value: 1}]}
  - name: each of the 18 alerts that need no history fires on its trouble
    interval: 1m
    input_series:
      - {series: 'novasched_ready{job="j", instance="a"}', values: 0x30}
      - {series: 'novasched_decisions_total{job="j", outcome="unavailable"}', values: 0+1x30}
      - {series: 'novasched_decisions_total{job="j", outcome="refused", filter="RamFilter"}', values: 0+1x30}
      - {series: 'novasched_capacity{job="j", zone="full", class="VCPU"}', values: 100x30}
      - {series: 'novasched_usage{job="j", zone="full", class="VCPU"}', values: 85x30}
      - {series: 'novasched_held{job="j", zone="full", class="VCPU"}', values: 10x30}
      - {series: 'novasched_reservation_short{job="j", reservation="r"}', values: 1x30}
      - {series: 'novasched_capacity{job="j", zone="lost", class="MEMORY_MB"}', values: 0x30}
      - {series: 'novasched_journal_copies{job="j"}', values: 3x30}
      - {series: 'novasched_journal_current_copies{job="j"}', values: 2x30}
      - {series: 'novasched_reload_failed{job="j", instance="a"}', values: 1x30}
      - {series: 'novasched_hosts{job="j", state="down"}', values: 2x30}
      - {series: 'novasched_rebuilds_total{job="j"}', values: 0x25 1x4}
      - {series: 'novasched_expired_claims_total{job="j"}', values: 0x25 1x4}
      - {series: 'novasched_dropped_events_total{job="j", kind="report"}', values: 0x25 1x4}
      - {series: 'novasched_over_limit_total{job="j", limit="nodes"}', values: 0x25 1x4}
      - {series: 'novasched_lost_events_total{job="j"}', values: 0x25 1x4}
      - {series: 'novasched_openstack_taking_calls{job="j"}', values: 0x30}
      - {series: 'novasched_openstack_separate_bridges{job="j"}', values: 1x30}
      - {series: 'novasched_openstack_calls_total{job="j", outcome="failed"}', values: 0x25 1x4}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 30m, exp_samples: [{labels: "{}", value: 18}]}
