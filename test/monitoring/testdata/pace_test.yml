# For "promtool test rules". Two weeks, a sample an hour.
rule_files: [../../../docs/deploy/alerts.yml]
evaluation_interval: 1h
tests:
  - name: a zone runs out if its growth of two weeks exceeds what is neither used nor held
    interval: 1h
    input_series:
      - {series: 'novasched_capacity{job="j", zone="quick", class="VCPU"}', values: 1000x336}
      - {series: 'novasched_usage{job="j", zone="quick", class="VCPU"}', values: 400+1x336}
      - {series: 'novasched_held{job="j", zone="quick", class="VCPU"}', values: 0x336}
      - {series: 'novasched_capacity{job="j", zone="roomy", class="VCPU"}', values: 1100x336}
      - {series: 'novasched_usage{job="j", zone="roomy", class="VCPU"}', values: 400+1x336}
      - {series: 'novasched_held{job="j", zone="roomy", class="VCPU"}', values: 0x336}
      - {series: 'novasched_capacity{job="j", zone="held", class="VCPU"}', values: 1100x336}
      - {series: 'novasched_usage{job="j", zone="held", class="VCPU"}', values: 400+1x336}
      - {series: 'novasched_held{job="j", zone="held", class="VCPU"}', values: 50x336}
      - {series: 'novasched_capacity{job="j", zone="steady", class="VCPU"}', values: 1000x336}
      - {series: 'novasched_usage{job="j", zone="steady", class="VCPU"}', values: 850x336}
      - {series: 'novasched_held{job="j", zone="steady", class="VCPU"}', values: 0x336}
      - {series: 'novasched_capacity{job="j", zone="new", class="VCPU"}', values: 1000x336}
      - {series: 'novasched_usage{job="j", zone="new", class="VCPU"}', values: _x320 0+50x16}
      - {series: 'novasched_held{job="j", zone="new", class="VCPU"}', values: 0x336}
    promql_expr_test:
      - expr: 'count by (zone) (ALERTS{alertname="NovaschedZoneRunsOut"})'
        eval_time: 336h
        exp_samples: [{labels: '{zone="quick"}', value: 1}, {labels: '{zone="held"}', value: 1}]
