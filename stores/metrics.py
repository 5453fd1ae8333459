"""What Prometheus reads. Labels come from fixed vocabularies, never from data.

The processes of one host add up through PROMETHEUS_MULTIPROC_DIR, which must be set before this is imported.
"""

import os
from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from schemas.errors import Outage
from stores.ledger import Ledger, jobs, summary

_OWN = CollectorRegistry()

ITEMS = Counter("radkin_items", "Items handled, by stage and outcome.", ["stage", "outcome"], registry=_OWN)
FRESHNESS = Histogram(
    "radkin_arrival_to_searchable_seconds",
    "Time from an arrival until its study is searchable, the quiet period included.",
    buckets=(1, 2, 5, 15, 30, 60, 90, 120, 300, 900, 3600, 4 * 3600, 24 * 3600),
    registry=_OWN,
)
ENCODING = Histogram(
    "radkin_encode_seconds",
    "Time that a tower takes for one batch.",
    ["side"],
    buckets=(0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60),
    registry=_OWN,
)
SEARCHES = Histogram(
    "radkin_search_seconds",
    "Time that a search takes.",
    ["query", "outcome"],
    buckets=(0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10),
    registry=_OWN,
)


class _LedgerGauges(Collector):
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def collect(self) -> Iterator[Metric]:
        answers = "radkin_ledger_up", "Whether the ledger answered this scrape."
        try:
            with self._ledger.read() as db:
                waiting, status, served = jobs.backlog(db), summary.status(db), jobs.served_queues(db)
        except Outage:
            yield GaugeMetricFamily(*answers, value=0)
            return
        yield GaugeMetricFamily(*answers, value=1)
        yield _gauges("radkin_backlog", "Jobs that wait or run.", "stage", {str(k): n for k, n in waiting.items()})
        held = {"paired": status.paired, "images_only": status.images_only, "reports_only": status.reports_only}
        yield _gauges("radkin_studies", "Searchable studies.", "holds", held)
        alive = {queue: queue in served for queue in jobs.QUEUES}
        yield _gauges("radkin_queue_served", "Whether a worker of the queue is alive.", "queue", alive)
        yield GaugeMetricFamily("radkin_quarantined", "Items and jobs in the quarantine.", value=status.quarantined)
        yield GaugeMetricFamily("radkin_conflicts", "Pairing conflicts that wait for review.", value=status.conflicts)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def registry(ledger: Ledger | None = None) -> CollectorRegistry:
    """This host's counters; with a ledger, also the gauges of the whole site."""
    combined = CollectorRegistry(auto_describe=False)
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(combined)
    else:
        combined.register(_OWN)
    if ledger:
        combined.register(_LedgerGauges(ledger))
    return combined
