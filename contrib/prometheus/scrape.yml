# A complete prometheus.yml for thpmon. Merge its two lists into your own.
rule_files:
  - thpmon.rules.yml
  - thpmon.alerts.yml

scrape_configs:
  # The alert ThpmonDown expects this job name.
  - job_name: thpmon
    scrape_interval: 30s
    # A target's own label such as `service` or `pod` must not replace that of a metric.
    honor_labels: true
    static_configs:
      # Hosts of one `group` are peers, and should share a THP policy. The label is optional.
      - targets: ["db1.example.org:10513", "db2.example.org:10513"]
        labels: {group: control}
      - targets: ["db3.example.org:10513"]
        labels: {group: canary}

    # With TLS, a client certificate and a token:
    # scheme: https
    # tls_config: {ca_file: ca.crt, cert_file: prometheus.crt, key_file: prometheus.key}
    # authorization: {credentials_file: thpmon.token}
