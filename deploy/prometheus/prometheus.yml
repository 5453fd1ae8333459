global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]

scrape_configs:
  - job_name: radkin
    # For workers on further hosts, add their metrics_port here.
    static_configs: [{targets: ["api:8000"]}]
    # Compose's DNS gives every replica of a service, and none for a profile that is off.
    # The dots keep the host's search domains out of it.
    dns_sd_configs:
      - {names: [intake., encode., encode-gpu., listeners.], type: A, port: 9100}
