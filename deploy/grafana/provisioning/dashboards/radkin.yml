apiVersion: 1
providers:
  - name: radkin
    type: file
    options: {path: /etc/grafana/dashboards}
