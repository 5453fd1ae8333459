# promtool test rules alerts.test.yml. Each alert is seen quiet on a near miss, and firing.
rule_files: [alerts.yml]
evaluation_interval: 5m

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="radkin", instance="api"}', values: 1x9 0x30}
      - {series: radkin_ledger_up, values: 1x19 0x20}
      - {series: 'radkin_queue_served{queue="encode"}', values: 1x9 0x30}
      - {series: 'radkin_queue_served{queue="intake"}', values: 1x40}
    alert_rule_test:
      - {alertname: RadkinProcessDown, eval_time: 15m}
      - alertname: RadkinProcessDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: radkin, instance: api}
            exp_annotations: {summary: api does not answer.}
      - {alertname: RadkinLedgerDown, eval_time: 20m}
      - alertname: RadkinLedgerDown
        eval_time: 25m
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: {summary: The API cannot reach the ledger.}}
      - {alertname: RadkinWorkerDead, eval_time: 10m}
      - alertname: RadkinWorkerDead
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, queue: encode}
            exp_annotations: {summary: No worker serves the encode queue.}

  - interval: 5m
    input_series:
      - {series: 'radkin_disk_bytes{instance="full", part="free"}', values: 50x24}
      - {series: 'radkin_disk_bytes{instance="full", part="used"}', values: 950x24}
      - {series: 'radkin_disk_bytes{instance="fast", part="free"}', values: 800-5x24}
      - {series: 'radkin_disk_bytes{instance="fast", part="used"}', values: 200+5x24}
      - {series: 'radkin_disk_bytes{instance="slow", part="free"}', values: 800-1x24}
      - {series: 'radkin_disk_bytes{instance="slow", part="used"}', values: 200+1x24}
    alert_rule_test:
      - {alertname: RadkinDiskFilling, eval_time: 25m}
      - alertname: RadkinDiskFilling
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, instance: full}
            exp_annotations: {summary: "The disk of full is over 90% full, or will be full within a day."}
          - exp_labels: {severity: warning, instance: fast}
            exp_annotations: {summary: "The disk of fast is over 90% full, or will be full within a day."}

  - interval: 5m
    input_series:
      - {series: 'radkin_last_arrival_timestamp_seconds{source="busy"}', values: 0+300x400}
      - {series: 'radkin_last_arrival_timestamp_seconds{source="inbox"}', values: 60x400}
      - {series: 'radkin_last_arrival_timestamp_seconds{source="pacs"}', values: 60x400}
      - {series: 'radkin_last_arrival_timestamp_seconds{source="never"}', values: 0x400}
      - {series: 'radkin_last_arrival_timestamp_seconds{source="new"}', values: _x200 0x200}
      - {series: radkin_last_night_timestamp_seconds, values: 0x11 3600x400}
    alert_rule_test:
      - {alertname: RadkinFeedSilent, eval_time: 25h}
      - alertname: RadkinFeedSilent
        eval_time: 27h
        exp_alerts:
          - exp_labels: {severity: warning, source: pacs}
            exp_annotations: {summary: Nothing new has come from pacs for 26 hours.}
          - exp_labels: {severity: warning, source: never}
            exp_annotations: {summary: Nothing new has come from never for 26 hours.}
      - {alertname: RadkinNightMissed, eval_time: 30h30m}
      - alertname: RadkinNightMissed
        eval_time: 32h
        exp_alerts:
          - {exp_labels: {severity: warning}, exp_annotations: {summary: No nightly run has ended for 30 hours.}}

  # A backfill that is being read, and an index stage that waits for Milvus.
  - interval: 5m
    input_series:
      - {series: 'radkin_overdue_seconds{stage="read"}', values: 0+300x40}
      - {series: 'radkin_overdue_seconds{stage="index"}', values: 0+300x40}
      - {series: 'radkin_items_total{stage="read", outcome="held"}', values: 0+100x40}
      - {series: 'radkin_items_total{stage="index", outcome="postponed"}', values: 0+100x40}
      - {series: 'radkin_backlog{stage="read"}', values: 9000-100x40}
      - {series: 'radkin_backlog{stage="derive"}', values: 0+10x40}
      - {series: 'radkin_backlog{stage="index"}', values: 2000+100x40}
    alert_rule_test:
      - {alertname: RadkinWorkStuck, eval_time: 15m}
      - alertname: RadkinWorkStuck
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, stage: index}
            exp_annotations: {summary: "The index stage has work, and has done none for 15 minutes."}
      - {alertname: RadkinBacklogGrowing, eval_time: 90m}
      - alertname: RadkinBacklogGrowing
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning, stage: index}
            exp_annotations: {summary: The backlog of the index stage has grown for two hours.}

  # Two good hours, then bad ones.
  - interval: 5m
    input_series:
      - {series: 'radkin_arrival_to_searchable_seconds_bucket{le="900.0"}', values: 0+98x23 2352+50x24}
      - {series: 'radkin_arrival_to_searchable_seconds_bucket{le="3600.0"}', values: 0+100x48}
      - {series: 'radkin_arrival_to_searchable_seconds_bucket{le="+Inf"}', values: 0+100x48}
      - {series: 'radkin_items_total{stage="intake", outcome="spooled"}', values: 0+100x48}
      - {series: radkin_quarantined, values: 0+3x23 72+20x24}
      - {series: 'radkin_index_versions{stage="building"}', values: 1x48}
      - {series: 'radkin_items_total{stage="reembed", outcome="done"}', values: 0+100x23 2400x24}
      - {series: radkin_index_losses_total, values: 0x29 7x18}
    alert_rule_test:
      - {alertname: RadkinSlowToSearchable, eval_time: 2h}
      - alertname: RadkinSlowToSearchable
        eval_time: 4h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Over a tenth of studies take more than 15 minutes to become searchable.}
      - {alertname: RadkinQuarantineRising, eval_time: 2h}
      - alertname: RadkinQuarantineRising
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Over 5% of the last hour's arrivals were quarantined.}
      - {alertname: RadkinReembedStalled, eval_time: 2h}
      - alertname: RadkinReembedStalled
        eval_time: 4h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A new index version has made no progress for an hour.}
      - {alertname: RadkinIndexDisagrees, eval_time: 2h}
      - alertname: RadkinIndexDisagrees
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The live index lacked studies that the ledger has.}

  # After 36 hours the reports stop, and images go on coming.
  - interval: 5m
    input_series:
      - {series: 'radkin_studies{holds="paired"}', values: 9000+4x431 10728x288}
      - {series: 'radkin_studies{holds="images_only"}', values: 1000+1x431 1432+5x288}
    alert_rule_test:
      - {alertname: RadkinUnpairedRising, eval_time: 36h}
      - alertname: RadkinUnpairedRising
        eval_time: 60h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The last day's studies pair less than half as often as the archive's.}

  # One burst is no overload.
  - interval: 1m
    input_series:
      - {series: 'radkin_shed_requests_total{lane="search", reason="queue"}', values: 0x9 200x49 200+5x60}
    alert_rule_test:
      - {alertname: RadkinOverloaded, eval_time: 18m}
      - {alertname: RadkinOverloaded, eval_time: 30m}
      - alertname: RadkinOverloaded
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: warning, lane: search}
            exp_annotations: {summary: The API keeps refusing requests in its search lane.}

  # A user's mistakes are no failures.
  - interval: 5m
    input_series:
      - {series: 'radkin_search_seconds_count{outcome="ok"}', values: 0+100x24}
      - {series: 'radkin_search_seconds_count{outcome="BadQuery"}', values: 0+50x24}
      - {series: 'radkin_search_seconds_count{outcome="Outage"}', values: 0+2x11 24+30x12}
      - {series: 'radkin_search_seconds_bucket{outcome="ok", le="2.5"}', values: 0+98x11 1176+70x12}
      - {series: 'radkin_search_seconds_bucket{outcome="ok", le="5.0"}', values: 0+100x24}
      - {series: 'radkin_search_seconds_bucket{outcome="ok", le="+Inf"}', values: 0+100x24}
    alert_rule_test:
      - {alertname: RadkinSearchFailing, eval_time: 1h}
      - alertname: RadkinSearchFailing
        eval_time: 90m
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: {summary: Over 5% of searches fail.}}
      - {alertname: RadkinSearchSlow, eval_time: 1h}
      - alertname: RadkinSearchSlow
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Over 5% of searches take more than 2.5 seconds.}

  - interval: 1m
    input_series:
      - {series: radkin_hidden_studies, values: 0x9 40x10}
    alert_rule_test:
      - {alertname: RadkinStudiesHidden, eval_time: 5m}
      - alertname: RadkinStudiesHidden
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A change of retention or exclusion has hidden 40 studies, and will purge them."}

  - interval: 1m
    input_series:
      - {series: 'radkin_scan_stalled_seconds{source="inbox"}', values: 0+60x15}
      - {series: 'radkin_scan_stalled_seconds{source="archive"}', values: 100x15}
    alert_rule_test:
      - {alertname: RadkinScanStalled, eval_time: 5m}
      - alertname: RadkinScanStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, source: inbox}
            exp_annotations: {summary: The scan of inbox has made no progress for five minutes.}

  - interval: 1m
    input_series:
      - {series: radkin_notifications_failing, values: 1x90}
    alert_rule_test:
      - {alertname: RadkinNotificationsFail, eval_time: 30m}
      - alertname: RadkinNotificationsFail
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Some notifications have not gone out for an hour.}
