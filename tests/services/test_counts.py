"""Counts on studies that are put straight into the ledger. Each group is held to the cohort that its bar opens."""

import csv
import io
import json
import random
from contextlib import nullcontext
from datetime import date, timedelta

import pytest
from typer.testing import CliRunner

from radkin.cli import app
from runtime.exam_dates import with_real_date
from schemas.api.access import Caller, Role
from schemas.api.counts import CountsRequest
from schemas.api.search import Filters, FindingFilters, SearchRequest
from schemas.records.study import Facts, Report, Section, Study
from schemas.study_filter import FOREVER
from services.counts import findings, service
from services.counts.groups import FACTS, narrowed
from services.search import members
from stores.ledger.archive import studies
from tests.feed import ADMIN
from tests.search_api.callers import client_of, entries

CHEST = Caller("chest reader", Role.READER, ("chest",))
EXACT = Caller("privacy officer", Role.READER, ("chest", "neuro"), reidentify=True)
EMBOLISM = {"present": ["pulmonary embolism"]}
SENTENCES = (
    "Pulmonary embolism.",
    "No pulmonary embolism.",
    "左侧胸腔积液。",
    "A 9 mm lung nodule.",
    "Possible pneumonia.",
)


def store(site, *described):
    """Each is a report's text or None, a real day or None, and any other facts."""
    usual = {"department": "Chest", "modalities": ("CT",), "body_parts": ("CHEST",), "sex": "F", "age": 61}
    with site.ledger.write() as db:
        for number, (text, day, given) in enumerate(described):
            facts = Facts(**{"patient_id": f"P-{number}", "study_date": day} | usual | given)
            report = text and Report(text, (Section("findings", 0, len(text)),))
            study = Study(f"S-{number:03}", facts, report, ())
            study = with_real_date(site.vault, study, day) if day else study
            reading = report and site.language.read(report, facts)
            studies.save(db, study, 1, FOREVER, f"{site.language.fingerprint}/", reading)


@pytest.fixture(scope="module")
def archive(open_site):
    with open_site() as site:
        store(
            site,
            ("Pulmonary embolism.", date(2024, 1, 9), {"patient_id": "P-A", "modalities": ("PT", "CT")}),
            ("肺栓塞。左侧胸腔积液。", date(2024, 1, 30), {"patient_id": "P-A", "body_parts": ("HEART", "LSPINE")}),
            ("No pulmonary embolism.", date(2024, 3, 2), {"age": 90, "sex": "M"}),
            (None, None, {"modalities": (), "body_parts": (), "sex": None, "age": None}),
            ("Pulmonary embolism. Meningioma.", date(2022, 5, 5), {"department": "=Neuro", "modalities": ("MR",)}),
        )
        yield site


def counted(site, by, caller=CHEST, **filters):
    answer = service.count(site, caller, CountsRequest(filters=filters, by=by))
    return [(each.key, each.studies, each.patients, each.of) for each in answer.groups]


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("month", [("2024-01", 2, 1, 2), ("2024-02", 0, 0, 0), ("2024-03", 0, 0, 1)]),
        ("year", [("2024", 2, 1, 3)]),
        ("modality", [("CT", 2, 1, 3), ("PT", 1, 1, 1)]),
        ("body_part", [("CHEST", 2, 1, 3), ("HEART", 1, 1, 1), ("LSPINE", 1, 1, 1)]),
        ("sex", [("F", 2, 1, 2), ("M", 0, 0, 1)]),
        ("age", [("60-69", 2, 1, 2), ("70-79", 0, 0, 0), ("80-89", 0, 0, 0), ("90+", 0, 0, 1)]),
    ],
)
def test_a_group_has_its_rate_and_studies_that_lack_the_fact_come_last(archive, by, expected):
    assert counted(archive, by, findings=EMBOLISM) == [*expected, (None, 0, 0, 1)]


def test_departments_are_spelt_as_the_site_does_and_kept_to_the_callers(archive):
    assert counted(archive, "department", ADMIN) == [("Chest", 4, 3, 4), ("=Neuro", 1, 1, 1)]
    assert counted(archive, "department") == [("Chest", 4, 3, 4)]
    assert counted(archive, "month", departments=["=Neuro"]) == []
    assert counted(archive, "finding") == [("pulmonary embolism", 2, 1, 4), ("pleural effusion", 1, 1, 4)]


def test_a_trend_covers_the_period_asked_for_but_not_the_future(archive):
    months = [key for key, *_ in counted(archive, "month", date_from="2023-11-01", date_to="2024-04-30")]
    assert months == ["2023-11", "2023-12", "2024-01", "2024-02", "2024-03", "2024-04"]
    months = [key for key, *_ in counted(archive, "month", date_from="0001-01-01", date_to="2999-01-31")]
    assert (months[0], months[-1]) == ("2024-01", f"{date.today():%Y-%m}")
    assert [key for key, *_ in counted(archive, "year", ADMIN)] == ["2022", "2023", "2024", None]


def test_a_band_claims_no_age_that_the_filter_leaves_out(archive):
    assert counted(archive, "age", age_min=61, age_max=64) == [("61-64", 2, 1, 2)]


def test_a_list_of_findings_says_when_it_is_cut(archive, monkeypatch):
    assert not service.count(archive, ADMIN, CountsRequest(by="finding")).notices
    answer = service.count(archive, ADMIN, CountsRequest(by="finding", top=1))
    assert [each.key for each in answer.groups] == ["pulmonary embolism"]
    assert "of the 3 findings" in answer.notices[0].text
    monkeypatch.setattr(findings, "SAMPLE", 1)
    answer = service.count(archive, ADMIN, CountsRequest(by="finding"))
    assert (answer.groups[0].studies, answer.notices[0].code) == (3, "cut")


def test_the_api_counts_exports_audits_and_names_bad_input(archive):
    client = client_of(archive, ADMIN)
    body = {"filters": {"findings": {"present": ["pulmonary embolism"]}, "modalities": ["MR"]}, "by": "department"}
    answer = client.post("/v1/counts", json=body).json()
    assert (answer["studies"], answer["patients"]) == (1, 1)
    assert answer["groups"] == [{"key": "=Neuro", "studies": 1, "patients": 1, "of": 1}]
    assert entries(archive, action="counts")[-1].asked["by"] == ["department"]
    table = client.post("/v1/counts/export", json=body).content.decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(table)))[2] == ["department", "'=Neuro", "1", "1", "1", "1.000000", ""]
    for field, bad in {
        "by": {"by": "week"},
        "date_to": {"filters": {"date_from": "2024-02-01", "date_to": "2024-01-01"}},
        "age_max": {"filters": {"age_min": 70, "age_max": 60}},
    }.items():
        refusal = client.post("/v1/counts", json=bad)
        assert (refusal.status_code, refusal.json()["detail"][0]["loc"][-1]) == (422, field)


def random_study(rng):
    def some(*terms):
        return tuple(rng.sample(terms, rng.choice((0, 1, 1, 2))))

    facts = {
        "patient_id": f"P-{rng.randrange(15)}",
        "department": rng.choice(("Chest", "Neuro", "骨科")),
        "modalities": some("CT", "MR", "PT"),
        "body_parts": some("CHEST", "HEART", "SPINE", "LSPINE", "KNEE"),
        "sex": rng.choice(("F", "M", None)),
        "age": rng.choice((None, 0, 59, 60, 65, 89, 90)),
    }
    day = rng.choice([None, *(date(2023, 10, 1) + timedelta(rng.randrange(150)) for _ in range(5))])
    return " ".join(rng.sample(SENTENCES, rng.randrange(3))) or None, day, facts


def random_filters(rng):
    choices = {
        "departments": [["chest", "骨科"]],
        "modalities": [["CT"], ["MRI", "PET"]],
        "body_parts": [["SPINE"], ["chest", "lumbar"]],
        "sex": ["F"],
        "age_min": [0, 60, 62],
        "age_max": [65, 89, 130],
        "date_from": ["2023-11-12"],
        "date_to": ["2024-01-20", "2024-04-30"],
        "unknown": [["sex"]],
        "followed_by": [{"findings": {"present": ["pleural effusion"]}}],
    }
    phrases = (EMBOLISM, {"not_affirmed": ["lung nodule"]}, EMBOLISM | {"first_mention": True}, {})
    chosen = {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.2}
    return Filters(**chosen, findings=rng.choice(phrases), except_studies=["S-007"])


def test_every_group_equals_the_cohort_that_it_opens(any_site):
    rng = random.Random(7)
    store(any_site, *(random_study(rng) for _ in range(90)))

    def size(caller, filters):
        answer = members.cohort(any_site, caller, SearchRequest(filters=filters, limit=1))
        return answer.studies, answer.patients

    for caller in [ADMIN, CHEST, EXACT] * 2:
        filters = random_filters(rng)
        answer = service.breakdowns(any_site, caller, filters, [*FACTS, "finding"])
        assert (answer.studies, answer.patients) == size(caller, filters)
        for by, groups in answer.groups.items():
            for group in groups:
                own = Filters.model_validate(narrowed(filters, by, group.key).model_dump())
                assert (group.studies, group.patients) == size(caller, own), (filters, by, group)
                assert group.of == size(caller, own.model_copy(update={"findings": FindingFilters()}))[0]
            if by in ("month", "year", "department", "sex", "age"):
                assert sum(group.studies for group in groups) == answer.studies
                assert sum(group.of for group in groups) == answer.of
        facets = members.cohort(any_site, caller, SearchRequest(filters=filters, facets=True)).facets
        for field, values in {"departments": ["neuro"], "modalities": ["MR"], "body_parts": ["CHEST", "SPINE"]}.items():
            for value in values:
                assert (
                    getattr(facets, field).get(value, 0) == size(caller, filters.model_copy(update={field: [value]}))[0]
                )
        assert facets.sex.get("M", 0) == size(caller, filters.model_copy(update={"sex": "M"}))[0]


def test_the_command_takes_a_searchs_filters(archive, monkeypatch):
    monkeypatch.setattr("radkin.commands.counts.open_context", lambda: nullcontext(archive))
    words = ["counts", "--present", "肺栓塞", "--modality", "CT", "--by", "year"]
    lines = CliRunner().invoke(app, words).stdout.splitlines()
    assert [line.split()[:5] for line in lines[-3:-1]] == [
        ["year", "studies", "patients", "of", "rate"],
        ["2024", "2", "1", "3", "66.7%"],
    ]
    assert json.loads(CliRunner().invoke(app, ["counts", "--unknown", "date", "--json"]).stdout)["studies"] == 1
    assert "year,2024,2,1,3,0.666667" in CliRunner().invoke(app, [*words, "--csv"]).stdout
