# promtool test rules thpmon.test.yml
rule_files: [thpmon.rules.yml, thpmon.alerts.yml]
evaluation_interval: 1m
group_eval_order: [thpmon-hosts, thpmon-gains, thpmon-host-alerts, thpmon-fleet-alerts, thpmon-own-alerts]

tests:
  - name: thpmon's own stalls are subtracted, and khugepaged's time
    interval: 1m
    input_series:
      - {series: 'thpmon_vmstat_compact_stall_total{instance="mixed"}', values: 0+300x40}
      - {series: 'thpmon_bench_compact_stalls_total{instance="mixed"}', values: 0+120x40}
      - {series: 'thpmon_vmstat_compact_stall_total{instance="own"}', values: 0+300x40}
      - {series: 'thpmon_bench_compact_stalls_total{instance="own"}', values: 0+301x40}
      - {series: 'thpmon_vmstat_compact_stall_total{instance="replay"}', values: 0+30x40}
      - {series: 'thpmon_compaction_duration_seconds_sum{instance="mixed", origin="direct"}', values: 0+21x40}
      - {series: 'thpmon_task_stall_seconds_total{instance="mixed", kind="compaction", comm="khugepaged", cgroup="/"}', values: 0+6x40}
      - {series: 'thpmon_compaction_duration_seconds_sum{instance="mixed", origin="self"}', values: 0+9x40}
    promql_expr_test:
      - expr: round(instance:thpmon_compaction_stalls:rate5m, 0.5)
        eval_time: 10m
        exp_samples:
          - {labels: '{instance="mixed"}', value: 3}
          - {labels: '{instance="own"}', value: 0}
          - {labels: '{instance="replay"}', value: 0.5}
      - expr: round(100 * instance:thpmon_compaction_stall_seconds:rate5m)
        eval_time: 10m
        exp_samples: [{labels: '{instance="mixed"}', value: 25}]
    alert_rule_test:
      - {alertname: ThpmonHostStalls, eval_time: 20m}
      - alertname: ThpmonHostStalls
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: mixed, severity: warning}
            exp_annotations:
              summary: mixed stalls for compaction 3 times a second.
              runbook_url: docs/findings.md#allocation_stalls

  - name: stalls that take no time raise nothing, even if they all fail
    interval: 1m
    input_series:
      - {series: 'thpmon_vmstat_compact_stall_total{instance="busy"}', values: 0+300x40}
      - {series: 'thpmon_vmstat_compact_fail_total{instance="busy"}', values: 0+300x40}
      - {series: 'thpmon_memory_pressure_seconds_total{instance="busy", kind="some"}', values: 0+0.002x40}
      - {series: 'thpmon_memory_pressure_seconds_total{instance="failing", kind="some"}', values: 0+0.28x40}
      - {series: 'thpmon_vmstat_compact_stall_total{instance="failing"}', values: 0+300x40}
      - {series: 'thpmon_vmstat_compact_fail_total{instance="failing"}', values: 0+90x40}
    alert_rule_test:
      - alertname: ThpmonHostStalls
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: failing, severity: warning}
            exp_annotations:
              summary: failing stalls for compaction 5 times a second.
              runbook_url: docs/findings.md#allocation_stalls

  - name: a service's processes stall together
    interval: 1m
    input_series:
      - {series: 'thpmon_task_stall_seconds_total{instance="a", kind="compaction", comm="db", cgroup="/db"}', values: 0+3x20}
      - {series: 'thpmon_task_stall_seconds_total{instance="a", kind="compaction", comm="wal", cgroup="/db"}', values: 0+3x20}
      - {series: 'thpmon_task_stall_seconds_total{instance="a", kind="memcg_reclaim", comm="cp", cgroup="/job"}', values: 0+30x20}
      - {series: 'thpmon_task_stall_seconds_total{instance="a", kind="compaction"}', values: 0+30x20}
      - {series: 'thpmon_task_stall_seconds_total{instance="a", kind="compaction", comm="khugepaged", cgroup="/"}', values: 0+30x20}
    alert_rule_test:
      - alertname: ThpmonServiceStalls
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, kind: compaction, cgroup: /db, severity: warning}
            exp_annotations:
              summary: /db on a waits 100ms a second for compaction.
              runbook_url: docs/findings.md#allocation_stalls

  - name: shares are left out where nothing happens
    interval: 1m
    input_series:
      - {series: 'thpmon_vmstat_thp_fault_alloc_total{instance="a"}', values: 0+180x10}
      - {series: 'thpmon_vmstat_thp_fault_fallback_total{instance="a"}', values: 0+60x10}
      - {series: 'thpmon_vmstat_thp_fault_alloc_total{instance="idle"}', values: 5+0x10}
      - {series: 'thpmon_vmstat_thp_fault_fallback_total{instance="idle"}', values: 5+0x10}
      - {series: 'thpmon_thp_anon_bytes{instance="a"}', values: 10+0x10}
      - {series: 'thpmon_memory_anon_bytes{instance="a"}', values: 20+0x10}
    promql_expr_test:
      - expr: round(100 * instance:thpmon_thp_fallback:ratio_rate5m)
        eval_time: 10m
        exp_samples: [{labels: '{instance="a"}', value: 25}]
      - expr: 100 * instance:thpmon_thp_anon:ratio
        eval_time: 10m
        exp_samples: [{labels: '{instance="a"}', value: 50}]

  - name: findings alert by severity
    interval: 1m
    input_series:
      - {series: 'thpmon_finding{instance="a", id="thp_bloat", severity="warning"}', values: 1+0x9 stale}
      - {series: 'thpmon_finding{instance="a", id="thp_bloat", severity="critical"}', values: _x10 1+0x10}
      - {series: 'thpmon_finding{instance="b", id="thp_unused", severity="info"}', values: 1+0x20}
    alert_rule_test:
      - {alertname: ThpmonCriticalFinding, eval_time: 12m}
      - alertname: ThpmonCriticalFinding
        eval_time: 16m
        exp_alerts:
          - exp_labels: {instance: a, id: thp_bloat, severity: critical}
            exp_annotations: &bloat
              summary: thp_bloat on a. Its status page has the remedy.
              runbook_url: docs/findings.md#thp_bloat
      - alertname: ThpmonFinding
        eval_time: 16m
        exp_alerts:
          - {exp_labels: {instance: a, id: thp_bloat, severity: warning}, exp_annotations: *bloat}

  - name: replicas are summed, and an alert names its service
    interval: 1m
    input_series:
      - {series: 'thpmon_service_info{instance="a", service="shop/cart-0/redis", cgroup="/1", workload="shop/cart/redis"}', values: 1+0x20}
      - {series: 'thpmon_service_info{instance="b", service="shop/cart-1/redis", cgroup="/2", workload="shop/cart/redis"}', values: 1+0x20}
      - {series: 'thpmon_service_waste_bytes{instance="a", service="shop/cart-0/redis", cgroup="/1"}', values: 100+0x20}
      - {series: 'thpmon_service_waste_bytes{instance="b", service="shop/cart-1/redis", cgroup="/2"}', values: 20+0x20}
      - {series: 'thpmon_cgroup_info{instance="a", service="shop/cart-0/redis", cgroup="/1", workload="shop/cart/redis"}', values: 1+0x20}
      - {series: 'thpmon_finding{instance="a", id="thp_bloat", severity="warning"}', values: 1+0x20}
      - {series: 'thpmon_finding_subject{instance="a", id="thp_bloat", severity="warning", kind="cgroup", cgroup="/1"}', values: 1+0x20}
    promql_expr_test:
      - expr: 0 + service:thpmon_waste_bytes:sum
        eval_time: 5m
        exp_samples: [{labels: '{service="shop/cart/redis"}', value: 120}]
    alert_rule_test:
      - alertname: ThpmonFinding
        eval_time: 18m
        exp_alerts:
          - exp_labels: {instance: a, id: thp_bloat, severity: warning, cgroup: /1, service: shop/cart-0/redis, workload: shop/cart/redis}
            exp_annotations:
              summary: thp_bloat for shop/cart-0/redis on a. Its status page has the remedy.
              runbook_url: docs/findings.md#thp_bloat

  - name: a policy differs from the majority of its own group
    interval: 1m
    input_series:
      - {series: 'thpmon_thp_mode_info{instance="a", enabled="madvise", defrag="defer", shmem="never"}', values: 1+0x70}
      - {series: 'thpmon_thp_mode_info{instance="b", enabled="madvise", defrag="defer", shmem="never"}', values: 1+0x70}
      - {series: 'thpmon_thp_mode_info{instance="c", enabled="always", defrag="defer", shmem="never"}', values: 1+0x70}
      - {series: 'thpmon_thp_mode_info{instance="d", group="canary", enabled="never"}', values: 1+0x70}
      - {series: 'thpmon_thp_mode_info{instance="e", group="tie", enabled="never"}', values: 1+0x70}
      - {series: 'thpmon_thp_mode_info{instance="f", group="tie", enabled="always"}', values: 1+0x70}
    alert_rule_test:
      - alertname: ThpmonPolicyDiffers
        eval_time: 70m
        exp_alerts:
          - exp_labels: {instance: c, enabled: always, defrag: defer, shmem: never, severity: info}
            exp_annotations:
              summary: c has enabled=always defrag=defer shmem=never, unlike its peers.
              runbook_url: docs/operations.md#when-a-policy-differs

  - name: a gain changes with the kernel
    interval: 2m
    input_series:
      # a loses half of its gain with the upgrade, and b nothing. c loses it without an upgrade.
      - {series: 'thpmon_host_info{instance="a", cpu_model="X", kernel="6.1"}', values: 1+0x29 stale}
      - {series: 'thpmon_host_info{instance="a", cpu_model="X", kernel="6.12"}', values: _x30 1+0x200}
      - {series: 'thpmon_bench_speedup_ratio{instance="a", benchmark="chase", backing="thp"}', values: 4+0x29 2+0x200}
      - {series: 'thpmon_host_info{instance="b", cpu_model="X", kernel="6.1"}', values: 1+0x29 stale}
      - {series: 'thpmon_host_info{instance="b", cpu_model="X", kernel="6.12"}', values: _x30 1+0x200}
      - {series: 'thpmon_bench_speedup_ratio{instance="b", benchmark="chase", backing="thp"}', values: 3+0x230}
      - {series: 'thpmon_bench_speedup_ratio{instance="b", benchmark="chase", backing="hugetlb"}', values: 9+0x230}
      - {series: 'thpmon_host_info{instance="c", cpu_model="Y", kernel="6.1"}', values: 1+0x230}
      - {series: 'thpmon_bench_speedup_ratio{instance="c", benchmark="chase", backing="thp"}', values: 4+0x29 1+0x200}
    promql_expr_test:
      - expr: 0 + cpu_model_kernel:thpmon_speedup:median
        eval_time: 2h
        exp_samples:
          - {labels: '{benchmark="chase", cpu_model="X", kernel="6.12"}', value: 2.5}
          - {labels: '{benchmark="chase", cpu_model="Y", kernel="6.1"}', value: 1}
    alert_rule_test:
      - {alertname: ThpmonGainChangedWithKernel, eval_time: 6h}
      - alertname: ThpmonGainChangedWithKernel
        eval_time: 7h30m
        exp_alerts:
          - exp_labels: {instance: a, benchmark: chase, backing: thp, cpu_model: X, kernel: "6.12", severity: info}
            exp_annotations:
              summary: On 6.12, a has 50% of its earlier speedup in chase.
              runbook_url: docs/operations.md#after-a-kernel-upgrade

  - name: a host too small to benchmark raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="thpmon", instance="small"}', values: 1+0x60}
      - {series: 'thpmon_collector_success{instance="small", collector="pressure"}', values: 0+0x60}
      - {series: 'thpmon_bench_skips_total{instance="small", reason="memory"}', values: 0+1x60}
      - {series: 'thpmon_bench_skips_total{instance="small", reason="killed"}', values: 0+1x60}
      - {series: 'thpmon_bench_skips_total{instance="busy", reason="busy"}', values: 0+1x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1h}

  - name: thpmon's own faults
    interval: 1m
    input_series:
      - {series: 'up{job="thpmon", instance="a"}', values: 1 0+0x60}
      - {series: 'up{job="node", instance="a"}', values: 1 0+0x60}
      - {series: 'thpmon_collector_success{instance="b", collector="numa"}', values: 1 0+0x60}
      - {series: 'thpmon_collector_success{instance="b", collector="trace"}', values: 1+0x60}
      - {series: 'thpmon_collector_success{instance="c", collector="trace"}', values: 0+0x60}
      - {series: 'thpmon_config_last_reload_successful{instance="b"}', values: 1 0+0x60}
      - {series: 'thpmon_config_last_reload_successful{instance="c"}', values: 0+0x5 1+0x55}
      - {series: 'thpmon_config_restart_needed{instance="b"}', values: 0 1+0x60}
      - {series: 'thpmon_config_restart_needed{instance="c"}', values: 1+0x20 0+0x40}
      - {series: 'thpmon_bench_skips_total{instance="b", reason="memory"}', values: 0+0x60}
      - {series: 'thpmon_bench_skips_total{instance="b", reason="deadline"}', values: 0+1x60}
    alert_rule_test:
      - alertname: ThpmonDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: thpmon, instance: a, severity: warning}
            exp_annotations:
              summary: thpmon on a cannot be scraped.
              runbook_url: docs/operations.md#troubleshooting
      - alertname: ThpmonReloadFailed
        eval_time: 15m
        exp_alerts:
          - exp_labels: {instance: b, severity: warning}
            exp_annotations:
              summary: thpmon on b could not apply its settings.
              runbook_url: docs/install.md#reloading
      - alertname: ThpmonNeedsRestart
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: b, severity: info}
            exp_annotations:
              summary: thpmon on b has settings that wait for a restart.
              runbook_url: docs/operations.md#troubleshooting
      - alertname: ThpmonCollectorBroke
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: b, collector: numa, severity: info}
            exp_annotations:
              summary: thpmon on b can no longer read numa.
              runbook_url: docs/operations.md#troubleshooting
      - alertname: ThpmonCannotTrace
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: c, collector: trace, severity: info}
            exp_annotations:
              summary: thpmon on c cannot trace, so it does not see who stalls.
              runbook_url: docs/operations.md#troubleshooting
      - alertname: ThpmonRoundsFail
        eval_time: 1h
        exp_alerts:
          - exp_labels: {instance: b, severity: info}
            exp_annotations:
              summary: Benchmark rounds on b keep dying.
              runbook_url: docs/operations.md#troubleshooting

  - interval: 1m
    input_series:
      - {series: 'thpmon_storage_failure{instance="a", reason="full"}', values: 1x60}
    alert_rule_test:
      - alertname: ThpmonHistoryNotStored
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: a, reason: full, severity: info}
            exp_annotations:
              summary: "thpmon on a cannot store its history: full."
              runbook_url: docs/history.md#faults
