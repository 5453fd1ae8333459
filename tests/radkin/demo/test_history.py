from datetime import date

import pytest

from radkin.demo.feed import past_rows
from radkin.demo.history import DAYS, past_reports
from schemas.api.search import Filters, Growth, SearchRequest
from services import lesion_timeline
from services.search import service
from services.worklists import follow_up, quality
from tests.feed import ADMIN, studies_of
from tests.services.worklists.reports import load


def test_the_history_is_the_same_on_any_day_and_ends_on_it():
    def aged(today):
        return [((today - report.day).days, report.text) for report in past_reports(today)]

    ages = [age for age, _ in aged(date(2028, 2, 29))]
    assert aged(date(2028, 2, 29)) == aged(date(2025, 7, 1))
    assert min(ages) == 0
    assert DAYS - 30 < max(ages) <= DAYS


@pytest.mark.slow
def test_the_history_fills_the_worklists_and_the_curves(open_site):
    rows = past_rows(date.today())
    with open_site(quiet_seconds=0) as site:
        load(site, *rows)
        listed = follow_up.summary(site, ADMIN)
        assert all((listed.overdue, listed.due, listed.upcoming, listed.conditional, listed.done))
        assert quality.summary(site, ADMIN).open == {"side": 3, "sex": 2, "omission": 3, "critical": 3}
        patients = {row["patient_id"]: row["accession_number"] for row in rows[:17]}
        ids = [studies_of(site, accession)[0].patient_id for accession in patients.values()]
        lesions = [lesion for each in ids for lesion in lesion_timeline.of_patient(site, ADMIN, each).lesions]
        assert {lesion.change.verdict for lesion in lesions if lesion.change} == {"grew", "shrank", "within_error"}
        assert [len(lesion.points) for lesion in lesions] == [5, 5, 4, 3, 3, 3, 2, 1, 1]
        assert service.search(site, ADMIN, SearchRequest(filters=Filters(growth=Growth()))).patients == 3
