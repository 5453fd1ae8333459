# Alerts go nowhere until one of the two ways below is filled in. Until then, Grafana's dashboard shows them.
route:
  receiver: operators
  group_by: [alertname]
  repeat_interval: 12h

receivers:
  - name: operators
    # email_configs:
    #   - {to: radiology-it@hospital.example, from: radkin@hospital.example, smarthost: "mail.hospital.example:587"}
    # webhook_configs:
    #   - {url: "https://pager.hospital.example/hook"}

inhibit_rules:
  - source_matchers: [alertname = RadkinWorkerDead]
    target_matchers: ['alertname =~ "RadkinBacklogGrowing|RadkinSlowToSearchable"']
