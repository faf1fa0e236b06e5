# Made from contrib/prometheus by "make docs". Change the rules there.
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: thpmon-rules}
spec:
  groups:
    - name: thpmon-hosts
      rules:
        - record: instance:thpmon_compaction_stalls:rate5m
          expr: |
            clamp_min(
              rate(thpmon_vmstat_compact_stall_total[5m]) - rate(thpmon_bench_compact_stalls_total[5m])
                or rate(thpmon_vmstat_compact_stall_total[5m]),
              0)
        - record: instance:thpmon_compaction_stall_seconds:rate5m
          expr: |
            clamp_min(
              sum without (origin, kind, comm, cgroup) (
                rate(thpmon_compaction_duration_seconds_sum{origin="direct"}[5m])
                  or -rate(thpmon_task_stall_seconds_total{kind="compaction", comm="khugepaged"}[5m])),
              0)
        - record: cgroup_kind:thpmon_stall_seconds:rate5m
          expr: sum without (comm) (rate(thpmon_task_stall_seconds_total{comm!="khugepaged"}[5m]))
        - record: service_kind:thpmon_stall_seconds:rate5m
          expr: |
            cgroup_kind:thpmon_stall_seconds:rate5m
              * on (job, instance, cgroup) group_left (service, workload) thpmon_cgroup_info
        - record: service:thpmon_finding:info
          expr: |
            max without (kind) (thpmon_finding_subject)
              * on (job, instance, cgroup) group_left (service, workload) thpmon_cgroup_info
        - record: instance:thpmon_thp_fallback:ratio_rate5m
          expr: |
            rate(thpmon_vmstat_thp_fault_fallback_total[5m])
              / (rate(thpmon_vmstat_thp_fault_fallback_total[5m])
                   + rate(thpmon_vmstat_thp_fault_alloc_total[5m]) > 0)
        - record: instance:thpmon_thp_anon:ratio
          expr: thpmon_thp_anon_bytes / (thpmon_memory_anon_bytes > 0)
        - record: group_policy:thpmon_hosts:ratio
          expr: |
            count by (job, group, enabled, defrag, shmem) (thpmon_thp_mode_info)
              / on (job, group) group_left count by (job, group) (thpmon_thp_mode_info)
        - record: instance:thpmon_policy_differs:info
          expr: |
            thpmon_thp_mode_info
              and on (job, group) (group_policy:thpmon_hosts:ratio > 0.5)
              unless on (job, group, enabled, defrag, shmem) (group_policy:thpmon_hosts:ratio > 0.5)
        - record: job:thpmon_policies:count
          expr: count by (job) (count by (job, enabled, defrag, shmem) (thpmon_thp_mode_info))
        - record: workload:thpmon_waste_bytes:sum
          expr: |
            sum by (job, group, workload) (thpmon_service_waste_bytes
              * on (job, instance, service, cgroup) group_left (workload) thpmon_service_info)
        - record: service:thpmon_waste_bytes:sum
          expr: |
            sum by (job, group, service) (
              label_replace(workload:thpmon_waste_bytes:sum, "service", "$1", "workload", "(.*)"))
        - record: workload:thpmon_stall_seconds:rate5m
          expr: sum by (job, group, workload, kind) (service_kind:thpmon_stall_seconds:rate5m)
        - record: workload:thpmon_huge:ratio
          expr: |
            sum by (job, group, workload) (
              (thpmon_service_huge_bytes + ignoring (kind) thpmon_service_memory_bytes{kind="hugetlb"})
                * on (job, instance, service, cgroup) group_left (workload) thpmon_service_info)
              / sum by (job, group, workload) (
                  (thpmon_service_memory_bytes and ignoring (kind) thpmon_service_huge_bytes)
                    * on (job, instance, service, cgroup) group_left (workload) thpmon_service_info)
        - record: instance_reason:thpmon_fruitless_rounds:increase2h
          expr: |
            increase(thpmon_bench_skips_total[2h]) > 0
              unless on (job, instance) (
                increase(thpmon_bench_rounds_total[2h]) - 0.5
                  > sum without (reason) (increase(thpmon_bench_skips_total[2h]))
                or time() - thpmon_bench_last_success_timestamp_seconds < 7200)
    - name: thpmon-gains
      interval: 4m
      rules:
        - record: instance_kernel:thpmon_speedup:ratio
          expr: |
            thpmon_bench_speedup_ratio{backing="thp"}
              * on (job, instance) group_left (cpu_model, kernel) thpmon_host_info
        - record: cpu_model_kernel:thpmon_speedup:median
          expr: |
            quantile by (job, cpu_model, kernel, benchmark, case) (0.5, instance_kernel:thpmon_speedup:ratio)
        - record: instance:thpmon_untapped_gain:bytes
          expr: |
            sum by (job, group, instance) (thpmon_service_base_bytes{reason=~"never_asked|policy"})
              * on (job, instance) group_left max by (job, instance) (
                  clamp_min(thpmon_bench_speedup_ratio{backing="thp", benchmark="chase"} - 1, 0))
        - record: instance_kernel:thpmon_speedup:avg3d
          expr: avg_over_time(instance_kernel:thpmon_speedup:ratio[3d])
        - record: instance_kernel:thpmon_speedup_change:ratio
          expr: |
            (instance_kernel:thpmon_speedup:avg3d and instance_kernel:thpmon_speedup:ratio)
              / ignoring (kernel) group_left avg without (kernel) (
                  instance_kernel:thpmon_speedup:avg3d unless instance_kernel:thpmon_speedup:ratio)
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: thpmon-alerts}
spec:
  groups:
    - name: thpmon-host-alerts
      rules:
        - alert: ThpmonCriticalFinding
          expr: |
            service:thpmon_finding:info{severity="critical"}
              or (thpmon_finding{severity="critical"} unless on (job, instance, id) (
                    service:thpmon_finding:info{severity="critical"} and service:thpmon_finding:info offset 3m))
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.id }}{{ with $labels.service }} for {{ . }}{{ end }} on {{ $labels.instance }}. Its status page has the remedy."
            runbook_url: "docs/findings.md#{{ $labels.id }}"
        - alert: ThpmonFinding
          expr: |
            max without (severity) (service:thpmon_finding:info{severity!="info"})
              or (max without (severity) (thpmon_finding{severity!="info"}) unless on (job, instance, id) (
                    service:thpmon_finding:info{severity!="info"}
                      and ignoring (severity) service:thpmon_finding:info{severity!="info"} offset 10m))
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.id }}{{ with $labels.service }} for {{ . }}{{ end }} on {{ $labels.instance }}. Its status page has the remedy."
            runbook_url: "docs/findings.md#{{ $labels.id }}"
        - alert: ThpmonHostStalls
          expr: |
            instance:thpmon_compaction_stalls:rate5m > 1 and (
              instance:thpmon_compaction_stall_seconds:rate5m > 0.005
                or (sum without (kind) (rate(thpmon_memory_pressure_seconds_total{kind="some"}[5m])) > 0.001
                      unless instance:thpmon_compaction_stall_seconds:rate5m))
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.instance }} stalls for compaction {{ $value | humanize }} times a second."
            runbook_url: docs/findings.md#allocation_stalls
        - alert: ThpmonServiceStalls
          expr: |
            (service_kind:thpmon_stall_seconds:rate5m{kind="compaction"}
               or on (job, instance, cgroup) cgroup_kind:thpmon_stall_seconds:rate5m{kind="compaction", cgroup!=""})
              > 0.05
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "{{ or $labels.service $labels.cgroup }} on {{ $labels.instance }} waits {{ $value | humanizeDuration }} a second for compaction."
            runbook_url: docs/findings.md#allocation_stalls
    - name: thpmon-fleet-alerts
      rules:
        - alert: ThpmonPolicyDiffers
          expr: instance:thpmon_policy_differs:info
          for: 1h
          labels: {severity: info}
          annotations:
            summary: "{{ $labels.instance }} has enabled={{ $labels.enabled }} defrag={{ $labels.defrag }} shmem={{ $labels.shmem }}, unlike its peers."
            runbook_url: docs/operations.md#when-a-policy-differs
        - alert: ThpmonGainChangedWithKernel
          expr: |
            instance_kernel:thpmon_speedup_change:ratio < 0.8
              or instance_kernel:thpmon_speedup_change:ratio > 1.25
          for: 6h
          labels: {severity: info}
          annotations:
            summary: "On {{ $labels.kernel }}, {{ $labels.instance }} has {{ $value | humanizePercentage }} of its earlier speedup in {{ $labels.benchmark }}."
            runbook_url: docs/operations.md#after-a-kernel-upgrade
    - name: thpmon-own-alerts
      rules:
        - alert: ThpmonDown
          expr: up{job="thpmon"} == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "thpmon on {{ $labels.instance }} cannot be scraped."
            runbook_url: docs/operations.md#troubleshooting
        - alert: ThpmonReloadFailed
          expr: thpmon_config_last_reload_successful == 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: "thpmon on {{ $labels.instance }} could not apply its settings."
            runbook_url: docs/install.md#reloading
        - alert: ThpmonNeedsRestart
          expr: thpmon_config_restart_needed == 1
          for: 30m
          labels: {severity: info}
          annotations:
            summary: "thpmon on {{ $labels.instance }} has settings that wait for a restart."
            runbook_url: docs/operations.md#troubleshooting
        - alert: ThpmonCollectorBroke
          expr: thpmon_collector_success == 0 and max_over_time(thpmon_collector_success[6h]) == 1
          for: 15m
          labels: {severity: info}
          annotations:
            summary: "thpmon on {{ $labels.instance }} can no longer read {{ $labels.collector }}."
            runbook_url: docs/operations.md#troubleshooting
        - alert: ThpmonHistoryNotStored
          expr: thpmon_storage_failure == 1
          for: 30m
          labels: {severity: info}
          annotations:
            summary: "thpmon on {{ $labels.instance }} cannot store its history: {{ $labels.reason }}."
            runbook_url: docs/history.md#faults
        - alert: ThpmonCannotTrace
          expr: thpmon_collector_success{collector="trace"} == 0
          for: 30m
          labels: {severity: info}
          annotations:
            summary: "thpmon on {{ $labels.instance }} cannot trace, so it does not see who stalls."
            runbook_url: docs/operations.md#troubleshooting
        - alert: ThpmonRoundsFail
          expr: |
            sum without (reason) (increase(thpmon_bench_skips_total{reason=~"deadline|failed|killed"}[2h])) > 3
              unless ignoring (reason) increase(thpmon_bench_skips_total{reason="memory"}[2h]) > 0
          labels: {severity: info}
          annotations:
            summary: "Benchmark rounds on {{ $labels.instance }} keep dying."
            runbook_url: docs/operations.md#troubleshooting
