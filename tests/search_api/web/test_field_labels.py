"""Errors name what is at fault in the words of a page, or of a command."""

import pytest
import typer

from radkin.cli import app
from radkin.output.faults import as_typed
from schemas.api.search import SearchRequest
from schemas.errors import MODEL_DOWN, BadQuery, ModelUnavailable
from search_api.web.i18n import gettext
from search_api.web.page import validated
from tests.feed import ADMIN, dicom, ingest, row, studies_of
from tests.search_api.callers import NO_STUDY, client_of
from tests.search_api.web.test_guards import browser_of, post


@pytest.mark.parametrize(
    ("filters", "english", "chinese"),
    [
        ({"age_min": -1}, "Lowest age: It must be at least 0.", "年龄下限：不能小于 0。"),
        (
            {"age_min": 9, "age_max": 0},
            "Highest age: The lowest age is above the highest.",
            "年龄上限：年龄下限大于上限。",
        ),
        ({"sex": "?"}, "Sex: It must be one of these: 'F', 'M', 'O'.", "性别：须为以下之一：'F', 'M', 'O'。"),
        ({"body_parts": ["CHEST", "\0"]}, "Body part: Entry 2: It must not hold a NUL character.", "第 2 项：不能"),
    ],
)
def test_a_page_gives_the_label_and_the_entry(filters, english, chinese):
    with pytest.raises(BadQuery) as refusal:
        validated(SearchRequest, {"filters": filters})
    assert str(refusal.value) == english
    assert chinese in gettext("zh", str(refusal.value))


@pytest.mark.parametrize(
    ("words", "field", "start"),
    [
        ("search cyst", "filters.age_min", "--age-min: "),
        ("search", "filters.modalities.0", "--modality: "),
        ("search", "file", "--image: "),
        ("review link a b", "other_patient", "--other-patient: "),
        ("reembed x", "name", "NAME: "),
        ("rollback", "version", ""),
    ],
)
def test_a_command_gives_its_option(words, field, start):
    assert as_typed(BadQuery(field, "No."), typer.main.get_command(app), words.split()) == f"{start}No."


@pytest.fixture(scope="module")
def site(open_site):
    with open_site() as site:
        ingest(site, row())
        yield site


def test_the_api_gives_the_number_of_a_faulty_entry_or_file(site):
    api, ids = client_of(site, ADMIN), [studies_of(site, "ACC1001")[0].study_id, NO_STUDY]
    collection = api.post("/v1/collections", json={"name": "Mine"}).json()["id"]
    answers = [
        api.post(f"/v1/collections/{collection}/studies", json={"study_ids": ids}),
        api.post("/v1/gold", json=[{"text": "effusion", "expected": ids}]),
        api.post("/v1/search", json={"filters": {"findings": {"present": ["effusion", "?"]}}}),
    ]
    for answer in answers:
        assert "Entry 2: " in answer.text
    files = [("file", dicom()), ("file", b"words")]
    assert "File 2: " in api.post("/v1/search/image", files=files).text
    assert "It denies: Entry 2: " in post(browser_of(site, ADMIN), "/search", negated=["effusion", "?"]).text


def test_a_model_that_cannot_be_fetched_is_not_a_store_that_is_down(site, monkeypatch):
    def fail(spec):
        raise ModelUnavailable("The model is not in /srv/cache.")

    monkeypatch.setattr(site, "text_tower", fail)
    answer = client_of(site, ADMIN).post("/v1/search", json={"text": "cyst"})
    assert (answer.status_code, answer.json()["detail"]) == (503, MODEL_DOWN)
    assert MODEL_DOWN in post(browser_of(site, ADMIN), "/search", text="cyst").text
