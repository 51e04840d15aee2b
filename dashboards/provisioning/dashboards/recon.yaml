# For Grafana's provisioning/dashboards/. `path` is the folder that holds recon.json.
apiVersion: 1
providers:
  - name: recon
    type: file
    allowUiUpdates: false
    options:
      path: /usr/share/recon/dashboards
