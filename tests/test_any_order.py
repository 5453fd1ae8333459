"""One set of events, in any order and with any repetition, ends in one state."""

import random
from collections import defaultdict

import pytest

from schemas.study_filter import StudyFilter
from stores.ledger.archive import studies
from tests.feed import dicom, index_rows, ingest, merge, row, status, uid

pytestmark = pytest.mark.long

PATIENTS = ["MRN1", "MRN2", "MRN3", "MRN4"]


def events(rng):
    """Each text and series names its patient as "case N", and MRN4 turns out to be MRN3."""
    yield merge("MRN4", into="MRN3")
    for number in range(5):
        accession, owner = f"ACC{number}00", rng.choice(PATIENTS)
        for series in range(rng.randrange(3)):
            yield dicom(accession, owner, series=series, SeriesDescription=f"case {owner[-1]}")
        for hour, state in enumerate(rng.sample(["preliminary", "final", "corrected", "addendum", "withdrawn"], 3)):
            patient = rng.choice([owner, owner, owner, rng.choice(PATIENTS)])
            keys = {"study_instance_uid": rng.choice(["", uid(accession)]), "report_time": f"2024-03-01 1{hour}:00"}
            yield row(accession, patient, f"Case {patient[-1]}, {state} nodule of {number} mm.", status=state, **keys)


def state_of(site):
    with site.ledger.read() as db:
        found = [row.study for row in studies.get(db, studies.page(db, StudyFilter(), 0, 100)).values()]
    by_patient = defaultdict(list)
    for study in found:
        texts = (study.report.text if study.report else "", *(image.description for image in study.images))
        by_patient[study.facts.patient_id].append(texts)
    rows = [len(index_rows(site, side)) for side in ("reports", "images")]
    return sorted(map(sorted, by_patient.values())), status(site).conflicts, status(site).quarantined, rows


@pytest.mark.parametrize("seed", range(3))
def test_any_order_ends_alike_with_no_report_on_another_patient(new_site, seed):
    rng, at_once, piecemeal = random.Random(seed), new_site(), new_site()
    feed = list(events(rng))
    ingest(at_once, *feed)
    shuffled = rng.sample(feed * 2, 2 * len(feed))
    for start in range(0, len(shuffled), 3):
        ingest(piecemeal, *shuffled[start : start + 3])

    assert state_of(piecemeal) == state_of(at_once)
    patients = state_of(at_once)[0]
    assert patients
    for their_studies in patients:
        named = {f"case {n}" for n in "1234" if f"case {n}" in repr(their_studies).lower()}
        assert len(named) == 1 or named == {"case 3", "case 4"}
