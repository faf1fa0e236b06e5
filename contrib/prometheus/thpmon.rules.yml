# Recording rules. The alerts and the dashboard build on them.
groups:
  - name: thpmon-hosts
    rules:
      # Which hosts stall? The kernel's counter includes thpmon's own benchmark rounds.
      - record: instance:thpmon_compaction_stalls:rate5m
        expr: |
          clamp_min(
            rate(thpmon_vmstat_compact_stall_total[5m]) - rate(thpmon_bench_compact_stalls_total[5m])
              or rate(thpmon_vmstat_compact_stall_total[5m]),
            0)

      # Seconds a second that tasks wait for compaction. The rounds are origin="self", and nobody
      # waits for khugepaged.
      - record: instance:thpmon_compaction_stall_seconds:rate5m
        expr: |
          clamp_min(
            sum without (origin, kind, comm, cgroup) (
              rate(thpmon_compaction_duration_seconds_sum{origin="direct"}[5m])
                or -rate(thpmon_task_stall_seconds_total{kind="compaction", comm="khugepaged"}[5m])),
            0)

      - record: cgroup_kind:thpmon_stall_seconds:rate5m
        expr: sum without (comm) (rate(thpmon_task_stall_seconds_total{comm!="khugepaged"}[5m]))

      # The same, and the findings, with the name of the service in that cgroup.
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

      # Whose policy differs from its peers'? Only where more than half of a group agree.
      - record: group_policy:thpmon_hosts:ratio
        expr: |
          count by (job, group, enabled, defrag, shmem) (thpmon_thp_mode_info)
            / on (job, group) group_left count by (job, group) (thpmon_thp_mode_info)

      - record: instance:thpmon_policy_differs:info
        expr: |
          thpmon_thp_mode_info
            and on (job, group) (group_policy:thpmon_hosts:ratio > 0.5)
            unless on (job, group, enabled, defrag, shmem) (group_policy:thpmon_hosts:ratio > 0.5)

      # Across the groups of a job, which may differ on purpose: 1 where all hosts agree.
      - record: job:thpmon_policies:count
        expr: count by (job) (count by (job, enabled, defrag, shmem) (thpmon_thp_mode_info))

      # A workload is all replicas of a service, on every host: a unit, or a container of one
      # Deployment or StatefulSet. For their waste, the daemons need the privileges to measure it.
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

      # The share of its memory that is in THPs of the largest size, or in a hugetlb pool.
      - record: workload:thpmon_huge:ratio
        expr: |
          sum by (job, group, workload) (
            (thpmon_service_huge_bytes + ignoring (kind) thpmon_service_memory_bytes{kind="hugetlb"})
              * on (job, instance, service, cgroup) group_left (workload) thpmon_service_info)
            / sum by (job, group, workload) (
                (thpmon_service_memory_bytes and ignoring (kind) thpmon_service_huge_bytes)
                  * on (job, instance, service, cgroup) group_left (workload) thpmon_service_info)

      # Whose rounds give no result? The value is the number skipped in two hours. An old result
      # alone is no fault, since experiments whose results agree are repeated seldom.
      - record: instance_reason:thpmon_fruitless_rounds:increase2h
        expr: |
          increase(thpmon_bench_skips_total[2h]) > 0
            unless on (job, instance) (
              increase(thpmon_bench_rounds_total[2h]) - 0.5
                > sum without (reason) (increase(thpmon_bench_skips_total[2h]))
              or time() - thpmon_bench_last_success_timestamp_seconds < 7200)

  - name: thpmon-gains
    # Results change once a round. The interval must stay under Prometheus's five-minute lookback.
    interval: 4m
    rules:
      - record: instance_kernel:thpmon_speedup:ratio
        expr: |
          thpmon_bench_speedup_ratio{backing="thp"}
            * on (job, instance) group_left (cpu_model, kernel) thpmon_host_info

      # Where does THP gain most?
      - record: cpu_model_kernel:thpmon_speedup:median
        expr: |
          quantile by (job, cpu_model, kernel, benchmark, case) (0.5, instance_kernel:thpmon_speedup:ratio)

      # Which hosts have most to gain? Their services' bytes that would be huge but for a setting or
      # a request, times what the host gains on random reads. It ranks hosts, and predicts no speedup.
      - record: instance:thpmon_untapped_gain:bytes
        expr: |
          sum by (job, group, instance) (thpmon_service_base_bytes{reason=~"never_asked|policy"})
            * on (job, instance) group_left max by (job, instance) (
                clamp_min(thpmon_bench_speedup_ratio{backing="thp", benchmark="chase"} - 1, 0))

      # Whose gain changed after a kernel upgrade? The running kernel's mean speedup over that of
      # the other kernels that the host ran in the last three days.
      - record: instance_kernel:thpmon_speedup:avg3d
        expr: avg_over_time(instance_kernel:thpmon_speedup:ratio[3d])

      - record: instance_kernel:thpmon_speedup_change:ratio
        expr: |
          (instance_kernel:thpmon_speedup:avg3d and instance_kernel:thpmon_speedup:ratio)
            / ignoring (kernel) group_left avg without (kernel) (
                instance_kernel:thpmon_speedup:avg3d unless instance_kernel:thpmon_speedup:ratio)
