# For Grafana's provisioning/datasources/, if it has no Prometheus yet. Set PROMETHEUS_URL.
apiVersion: 1
datasources:
  - name: Prometheus for recon
    uid: recon-prometheus
    type: prometheus
    access: proxy
    url: ${PROMETHEUS_URL}
    jsonData:
      # The scrape interval, from which $__rate_interval follows.
      timeInterval: 30s
