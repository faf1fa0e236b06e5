# Alerts. They need thpmon.rules.yml. Only `critical` is meant to page, and `info` to be read at
# leisure. Runbook links are relative to thpmon's source tree: put your copy's address before them.
groups:
  - name: thpmon-host-alerts
    rules:
      # Each of these two has an alert for each service with the finding. Its second half is for a
      # finding about the host, and for one that moves between short-lived services.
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

      # Critical ones count too, so that a finding that swings between the two is not missed.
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

      # For bursts, each of which ends its finding before that can raise an alert. A count alone is
      # no harm: deferred compaction is counted, and costs nothing. Untraced, the time is that of
      # memory pressure, which is an average over the busy CPUs.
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

      # If the secrets or addresses were at fault, the host serves no other metrics meanwhile.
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

      # A source that the kernel never had is no fault.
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

      # With `trace = false` there is no such series.
      - alert: ThpmonCannotTrace
        expr: thpmon_collector_success{collector="trace"} == 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "thpmon on {{ $labels.instance }} cannot trace, so it does not see who stalls."
          runbook_url: docs/operations.md#troubleshooting

      # A host that is too small or too busy to benchmark skips its rounds, which is no fault.
      - alert: ThpmonRoundsFail
        expr: |
          sum without (reason) (increase(thpmon_bench_skips_total{reason=~"deadline|failed|killed"}[2h])) > 3
            unless ignoring (reason) increase(thpmon_bench_skips_total{reason="memory"}[2h]) > 0
        labels: {severity: info}
        annotations:
          summary: "Benchmark rounds on {{ $labels.instance }} keep dying."
          runbook_url: docs/operations.md#troubleshooting
