# Each alert has an entry in docs/admin/alerts.md, and a test in alerts.test.yml.
# Every API process reports the same site gauges, hence the max() and min().
groups:
  - name: radkin-services
    rules:
      - alert: RadkinProcessDown
        expr: up{job="radkin"} == 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer."}

      - alert: RadkinLedgerDown
        expr: min(radkin_ledger_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: The API cannot reach the ledger.}

      - alert: RadkinWorkerDead
        expr: max by (queue) (radkin_queue_served) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No worker serves the {{ $labels.queue }} queue."}

      - alert: RadkinDiskFilling
        expr: |
          sum by (instance) (radkin_disk_bytes{part="free"}) / sum by (instance) (radkin_disk_bytes) < 0.1
          or sum by (instance) (predict_linear(radkin_disk_bytes{part="free"}[6h], 24 * 3600)) < 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "The disk of {{ $labels.instance }} is over 90% full, or will be full within a day."}

  - name: radkin-intake
    rules:
      # The inbox is for occasional use. A source that has never sent is given the same time from its first scrape.
      - alert: RadkinFeedSilent
        expr: |
          max by (source) (
            time() - radkin_last_arrival_timestamp_seconds{source!="inbox"} > 26 * 3600
            and (radkin_last_arrival_timestamp_seconds > 0 or radkin_last_arrival_timestamp_seconds offset 26h)
          )
        labels: {severity: warning}
        annotations: {summary: "Nothing new has come from {{ $labels.source }} for 26 hours."}

      - alert: RadkinNightMissed
        expr: |
          max(
            time() - radkin_last_night_timestamp_seconds > 30 * 3600
            and (radkin_last_night_timestamp_seconds > 0 or radkin_last_night_timestamp_seconds offset 30h)
          )
        labels: {severity: warning}
        annotations: {summary: No nightly run has ended for 30 hours.}

      - alert: RadkinWorkStuck
        expr: |
          max by (stage) (radkin_overdue_seconds) > 900
          unless sum by (stage) (increase(radkin_items_total{outcome!~"postponed|error"}[15m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "The {{ $labels.stage }} stage has work, and has done none for 15 minutes."}

      - alert: RadkinScanStalled
        expr: max by (source) (radkin_scan_stalled_seconds) > 120
        for: 3m
        labels: {severity: warning}
        annotations: {summary: "The scan of {{ $labels.source }} has made no progress for five minutes."}

      - alert: RadkinSlowToSearchable
        expr: histogram_quantile(0.9, sum by (le) (rate(radkin_arrival_to_searchable_seconds_bucket[30m]))) > 900
        for: 1h
        labels: {severity: warning}
        annotations: {summary: Over a tenth of studies take more than 15 minutes to become searchable.}

      - alert: RadkinBacklogGrowing
        expr: |
          max by (stage) (radkin_backlog{stage!="reembed"}) > 1000
          and max by (stage) (deriv(radkin_backlog[30m])) > 0
        for: 2h
        labels: {severity: warning}
        annotations: {summary: "The backlog of the {{ $labels.stage }} stage has grown for two hours."}

      - alert: RadkinQuarantineRising
        expr: |
          max(radkin_quarantined - radkin_quarantined offset 1h)
          > clamp_min(0.05 * (sum(increase(radkin_items_total{stage="intake", outcome!="repeated"}[1h])) or vector(0)), 10)
        for: 10m
        labels: {severity: warning}
        annotations: {summary: Over 5% of the last hour's arrivals were quarantined.}

      - alert: RadkinStudiesHidden
        expr: max(radkin_hidden_studies) > 0
        labels: {severity: warning}
        annotations: {summary: "A change of retention or exclusion has hidden {{ $value }} studies, and will purge them."}

      - record: radkin:studies:added_1d
        expr: max by (holds) (radkin_studies - radkin_studies offset 1d)

      # Against the site's own share, since some archives are mostly reports.
      - alert: RadkinUnpairedRising
        expr: |
          sum(radkin:studies:added_1d{holds="paired"}) / (sum(radkin:studies:added_1d) > 50)
          < 0.5 * sum(radkin_studies{holds="paired"} offset 1d) / sum(radkin_studies offset 1d)
        for: 6h
        labels: {severity: warning}
        annotations: {summary: The last day's studies pair less than half as often as the archive's.}

  - name: radkin-search
    rules:
      - alert: RadkinSearchFailing
        expr: |
          sum(increase(radkin_search_seconds_count{outcome=~"error|Outage|TooSlow|Misconfigured|Damaged"}[10m]))
          > clamp_min(0.05 * sum(increase(radkin_search_seconds_count[10m])), 2)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Over 5% of searches fail.}

      - alert: RadkinSearchSlow
        expr: |
          histogram_quantile(0.95, sum by (le) (rate(radkin_search_seconds_bucket{outcome="ok"}[15m]))) > 2.5
          and sum(increase(radkin_search_seconds_count{outcome="ok"}[15m])) >= 10
        for: 15m
        labels: {severity: warning}
        annotations: {summary: Over 5% of searches take more than 2.5 seconds.}

      - alert: RadkinOverloaded
        expr: sum by (lane) (increase(radkin_shed_requests_total[10m])) > 10
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The API keeps refusing requests in its {{ $labels.lane }} lane."}

      - alert: RadkinReembedStalled
        expr: |
          max(radkin_index_versions{stage=~"building|checking|switching"}) > 0
          unless sum(increase(radkin_items_total{stage="reembed", outcome="done"}[30m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: A new index version has made no progress for an hour.}

      - alert: RadkinIndexDisagrees
        expr: sum(increase(radkin_index_losses_total[6h])) > 0
        labels: {severity: warning}
        annotations: {summary: The live index lacked studies that the ledger has.}

      - alert: RadkinNotificationsFail
        expr: max(radkin_notifications_failing) > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: Some notifications have not gone out for an hour.}
