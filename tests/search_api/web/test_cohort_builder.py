"""Building and checking a cohort in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.search_api.callers import READER
from tests.search_api.web.browsing import UNNAMED, menu, press, search

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(filled_site):
    return filled_site


def test_building_a_cohort_and_checking_a_sample(sign_in):
    page = sign_in(READER)
    press(page, "Cohorts", "link")
    box, tally = page.locator("#present"), page.locator("#tally")
    box.fill("left pneumoth")
    expect(page.locator("#suggestions option[value='left pneumothorax']")).to_be_attached()
    expect(tally).to_contain_text("Matched only as text: pneumoth")
    box.fill("left pneumothorax over 20 mm")
    expect(tally).to_contain_text("7 studies")
    press(page, "List the studies")
    expect(page.locator(".reason").first).to_contain_text("Left pneumothorax of 2")
    assert page.evaluate(UNNAMED) == []
    press(page, "Exclude")
    expect(tally).to_contain_text("6 studies")

    menu(page, "Check a sample")
    page.get_by_label("Studies to draw at random").fill("4")
    press(page, "Draw")
    for number, verdict in enumerate(("Belongs", "Does not belong")):
        page.locator(".card").nth(number).get_by_role("button", name=verdict, exact=True).click()
        expect(page.locator("#live")).to_contain_text(f"{number + 1} of 4 marked")
    expect(page.locator("#live")).to_contain_text("Precision 50%")
    expect(page.locator("#live")).to_contain_text("9% to 91%")
    press(page, "Open the cohort without the wrong ones")
    expect(tally).to_contain_text("5 studies")

    search(page, "pneumothorax")
    expect(page.locator(".card")).to_have_count(5)
    press(page, "Open in the cohort builder")
    expect(tally).to_contain_text("5 studies")


def test_a_condition_on_a_later_study_survives_saving(sign_in):
    page = sign_in(READER)
    page.goto("/cohorts")
    page.locator("#present").fill("lung nodule")
    menu(page, "Followed by another study")
    page.locator("[name='followed_by.findings.present']").fill("growing nodule")
    expect(page.locator("#tally")).to_contain_text("A later study")
    press(page, "List the studies")
    menu(page, "Save search")
    page.locator("[action$=save] [name=name]").fill("Grown")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Saved.")).to_be_visible()
    page.goto("/collections")
    press(page, "Grown")
    press(page, "Open in the cohort builder")
    expect(page.locator("#tally")).to_contain_text("1 study")
    expect(page.locator(".reason a")).to_have_text("A later study")
