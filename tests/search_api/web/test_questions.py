"""Asking questions in a real browser, with a stand-in for the model."""

import pytest
from playwright.sync_api import expect

from tests.feed import row
from tests.language_models import read_plainly, reply, serving, work
from tests.search_api.callers import READER
from tests.search_api.web.browsing import UNNAMED, press
from tests.services.worklists.reports import load

pytestmark = pytest.mark.slow

MARKUP = "<img src=x> rib"
FRACTURES = ("A displaced fracture of a rib.", "A nondisplaced fracture of a rib.", "An old rib fracture.")


def read(report, question):
    if "Which bone" in question:
        return reply(MARKUP, "fracture of a rib")
    return read_plainly(report, question)


@pytest.fixture(scope="module")
def site(open_site):
    with serving() as model, open_site(quiet_seconds=0, llm_url=model.url, llm_model="stand-in") as site:
        model.read = read
        load(
            site,
            *(row(f"ACC{1000 + n}", f"MRN{5000 + n}", f"{FRACTURES[n % 3]} A node of {n + 1} mm.") for n in range(21)),
        )
        yield site


def test_from_a_cohort_through_the_trial_to_a_narrower_cohort_and_a_sample(site, sign_in):
    page = sign_in(READER)
    page.goto("/cohorts")
    page.locator("#present").fill("fracture")
    press(page, "List the studies")
    press(page, "Ask questions", "link")
    page.get_by_label("Name").fill("Ribs")
    asked = {"Is the fracture displaced?": "yes_no", "The node's short axis?": "number", "Which bone?": "text"}
    for number, (text, kind) in enumerate(asked.items(), 1):
        page.locator(f"[name=question{number}]").fill(text)
        page.locator(f"[name=kind{number}]").select_option(kind)
        page.get_by_role("button", name="Add a question").click()
    assert page.evaluate(UNNAMED) == []
    press(page, "Try them on 20 reports")
    expect(page.locator("#live")).to_contain_text("0 of 21 reports")
    work(site)
    expect(page.locator(".card")).to_have_count(20, timeout=20_000)
    expect(page.locator("#live")).to_contain_text("The rest will take about 1 min.")
    expect(page.locator(".answers strong", has_text=MARKUP).first).to_be_visible()
    assert page.evaluate(UNNAMED) == []

    press(page, "Ask all of them")
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    work(site)
    page.reload()
    own = page.url
    expect(page.locator(".tallies .panel").last).to_contain_text("Unsupported 7")
    press(page, "Yes 7")
    expect(page.locator("#tally")).to_contain_text("7 studies")
    page.locator("#present").fill("node over 10 mm")
    expect(page.locator("#tally")).not_to_contain_text("7 studies")
    expect(page.locator("#tally")).to_contain_text("language model stand-in")

    page.goto(own)
    page.get_by_role("button", name="Check a sample").first.click()
    page.get_by_role("button", name="Answered wrongly").first.click()
    expect(page.locator("#live")).to_contain_text("Precision 0%")

    page.goto(own)
    press(page, "Reword", "link")
    page.locator("[name=kind3]").select_option("choice")
    page.locator("[name=choices3]").fill("rib\nclavicle\n")
    press(page, "Try them on 20 reports")
    expect(page.locator(".tallies")).to_contain_text("clavicle")
    page.goto("/questions")
    expect(page.locator("tbody tr")).to_have_count(2)
