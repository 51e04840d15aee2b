# A Prometheus beside one node with the default address and an Alertmanager. List your own.
global:
  scrape_interval: 30s
rule_files: [alerts.yaml]
alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]
scrape_configs:
  - job_name: recon
    static_configs:
      - targets: ["127.0.0.1:8640"]
