"""The whole path with a real server and a real model. The model is small, so its answers are not judged."""

from contextlib import ExitStack

import pytest

from schemas.api.questions import QuestionnaireRequest
from services.questions import questionnaires, results
from tests import small_model
from tests.feed import ADMIN, row
from tests.language_models import work
from tests.services.worklists.reports import load

pytestmark = pytest.mark.slow

REPORTS = ("A displaced fracture of the clavicle. A node with a short axis of 14 mm.", "Clear lungs. " * 300)
QUESTIONS = [
    {"text": "Is the fracture displaced?"},
    {"text": "What is the node's short axis, in mm?", "kind": "number"},
]


@pytest.fixture
def served():
    with ExitStack() as servers:
        try:
            settings = servers.enter_context(small_model.serving(context_tokens=512))
        except small_model.Missing as error:
            pytest.skip(str(error))
        yield settings


def test_a_real_model_answers_in_the_schema_and_a_long_report_is_not_cut(served, new_site):
    site = new_site(quiet_seconds=0, llm_answer_tokens=100, **served)
    load(site, *(row(f"ACC100{n}", f"MRN500{n}", report_text=f"FINDINGS: {text}") for n, text in enumerate(REPORTS)))
    request = QuestionnaireRequest(name="Trial", questions=QUESTIONS, filters={"departments": ["chest"]})
    made = questionnaires.create(site, ADMIN, request)
    work(site)
    view = results.view(site, ADMIN, made)
    assert (view.state, view.waiting_for, view.model) == ("done", None, small_model.MODEL)
    assert [(tally.too_long, tally.answered + tally.not_stated + tally.unsupported) for tally in view.questions] == [
        (1, 1)
    ] * len(QUESTIONS)
    hits = results.answered(site, ADMIN, made, 0, 10).hits
    assert all(each.sentence in hit.findings for hit in hits for each in hit.answers if each.status == "answered")
