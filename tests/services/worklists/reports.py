"""Reports of given ages, and a way through a site's ledger that needs no tower and no index."""

from datetime import date, timedelta

from stores.ledger.queue.jobs import Kind
from tests import feed
from workers.runner import run_batch

NODULE = "A 7 mm nodule in the right upper lobe. Recommend follow-up chest CT in 6 months."


def report(accession, patient, days_ago, text="No acute abnormality.", exam="CT chest", **columns):
    day = (date.today() - timedelta(days_ago)).isoformat()
    given = {"study_date": day, "report_text": f"IMPRESSION: {text}", "exam": exam} | columns
    return feed.row(accession, patient, **given)


def derive(site):
    while run_batch(site, Kind.PARSE) or run_batch(site, Kind.DEIDENTIFY):
        pass


def load(site, *contents):
    """The site must have no quiet period."""
    rows = [each for each in contents if isinstance(each, dict)]
    feed.send(site, *([feed.table(*rows)] if rows else []), *(each for each in contents if isinstance(each, bytes)))
    derive(site)
