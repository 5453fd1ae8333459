"""Date filters go by the real examination, and give no reader its day."""

import random
from dataclasses import replace
from datetime import date, timedelta

import pytest
from sqlalchemy import text

from runtime.exam_dates import real_date
from runtime.startup import start_up
from schemas.api.search import SearchRequest
from schemas.periods import whole_months
from schemas.study_filter import StudyFilter
from services.search import service
from stores.ledger.archive import studies
from tests.feed import ADMIN, ingest, merge, row, studies_of, table

OFFICER = replace(ADMIN, reidentify=True)
DAYS = [date(2024, 1, 28) + timedelta(2 * n) for n in range(36)]
COHORT = {"findings": {"present": ["pleural effusion"]}}


def fill(site, days):
    ingest(site, table(*(row(f"ACC{n:04}", f"MRN{n:04}", study_date=str(day)) for n, day in enumerate(days))))
    return {studies_of(site, f"ACC{n:04}")[0].study_id: day for n, day in enumerate(days)}


def stored(site):
    with site.ledger.read() as db:
        return studies.get(db, studies.page(db, StudyFilter(), 0, 100))


def real_dates(site):
    return {study_id: real_date(site.vault, each.study) for study_id, each in stored(site).items()}


@pytest.fixture(scope="module")
def dated(open_site):
    with open_site() as site:
        yield site, fill(site, DAYS)


def ask(site, caller, words, first, last):
    filters = {"date_from": first, "date_to": last} | ({} if words else COHORT)
    return service.search(site, caller, SearchRequest(text=words, filters=filters, limit=100))


@pytest.mark.parametrize("words", [None, "pleural effusion"])
def test_a_range_is_exact_with_the_right_and_whole_months_without(dated, words):
    (site, days), rng = dated, random.Random(1)
    ranges = [sorted(DAYS[0] + timedelta(rng.randrange(-5, 80)) for _ in "ab") for _ in range(6)]
    ranges += [(DAYS[9], DAYS[9]), (None, DAYS[5]), (DAYS[30], None), (date(2024, 2, 1), date(2024, 2, 29))]
    for asked in [*ranges, (date(2024, 2, 29), date(2024, 3, 1)), (date(2030, 1, 1), date.max), (date.min, DAYS[0])]:
        for caller, (first, last) in ((OFFICER, asked), (ADMIN, whole_months(*asked))):
            answer = ask(site, caller, words, *asked)
            expected = {each for each, day in days.items() if (first or day) <= day <= (last or day)}
            assert {hit.study_id for hit in answer.hits} == expected
            assert [notice.code for notice in answer.notices] == ["widened"] * ((first, last) != tuple(asked))
            assert all(hit.exam_month == f"{days[hit.study_id]:%Y-%m}" for hit in answer.hits)


def test_a_cohort_is_ordered_by_what_is_shown_and_not_by_the_real_day(dated):
    site, days = dated
    hits = ask(site, ADMIN, None, None, None).hits
    shown, real = [(hit.exam_month, hit.study_date) for hit in hits], [days[hit.study_id] for hit in hits]
    assert shown == sorted(shown, reverse=True)
    assert real != sorted(real, reverse=True)


def test_the_real_day_is_known_to_the_services_and_not_stored(dated):
    site, days = dated
    assert real_dates(site) == days
    rows = stored(site)
    assert not any(str(days[study_id]) in each.content for study_id, each in rows.items())
    assert len({(each.study.facts.masked_day - days[each.id].day) % 31 for each in rows.values()}) > 10


def test_a_merge_keeps_real_dates_and_an_upgrade_recovers_them(any_site):
    days = fill(any_site, [date(2024, 3, 1), date(2024, 2, 29), date(2023, 12, 31)])
    ingest(any_site, merge("MRN0000", "MRN0001"))
    before = stored(any_site)
    assert len({each.study.facts.patient_id for each in before.values()}) == 2
    assert real_dates(any_site) == days
    assert ask(any_site, OFFICER, None, date(2024, 1, 2), date(2024, 2, 29)).total == 1
    with any_site.ledger.write() as db:
        for each in before.values():
            studies.set_real_date(
                db, replace(each.study, facts=replace(each.study.facts, exam_month=None, masked_day=None))
            )
        assert db.scalar(text("SELECT count(exam_month) FROM studies")) == 0
    # The setting has changed too, and the studies have not been de-identified again.
    with start_up(any_site.settings.model_copy(update={"max_shift_days": 365}), any_site.models) as upgraded:
        assert stored(upgraded) == before
        assert ask(upgraded, ADMIN, None, date(2024, 3, 1), None).total == 1
