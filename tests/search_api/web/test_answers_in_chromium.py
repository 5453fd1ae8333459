"""What the results page says about its answer, and that the form stays in step with it."""

import pytest
from playwright.sync_api import expect

from schemas.api.access import Caller, Role
from tests.feed import catch_up, ingest, row, send, table
from tests.search_api.web.browsing import follow, menu, press, search

pytestmark = pytest.mark.slow
READER = Caller("rui", Role.READER, ("chest",))
PEOPLE = [("CT", "F", 101, "2024-10-01"), ("CT", "M", 70, "2024-10-31"), ("MR", "F", 50, "2024-11-01")]


@pytest.fixture(scope="module")
def site(open_site):
    rows = (
        row(f"ACC{n}", f"MRN{n}", "Left pleural effusion. Nodule.", modality=kind, sex=sex, age=age, study_date=day)
        for n, (kind, sex, age, day) in enumerate(PEOPLE)
    )
    with open_site() as site:
        ingest(site, table(*rows))
        yield site


def test_dates_are_real_months_and_ages_end_at_90_and_over(sign_in):
    page = sign_in(READER, "zh-CN")
    page.fill("[name=date_from]", "2024-10-10")
    page.fill("[name=date_to]", "2024-10-12")
    search(page, "effusion")
    expect(page.locator(".card time")).to_have_text(["2024-10"] * 2)
    expect(page.locator(".caveat")).to_contain_text("整月：2024-10-01 至 2024-10-31")
    for name, age in (("age_min", "91"), ("age_max", "90")):
        page.fill(f"[name={name}]", age)
        assert page.locator(f"[name={name}]").evaluate("field => field.validity.rangeOverflow")
    page.fill("[name=age_max]", "")
    page.fill("[name=age_min]", "90")
    search(page, "effusion")
    expect(page.locator(".card .facts")).to_contain_text(["90+"])


def test_typed_filters_and_findings_are_removed_one_by_one(sign_in):
    page = sign_in(READER)
    search(page, "left effusion on CT in women over 60, October 2024")
    expect(page.locator(".card")).to_have_count(1)
    press(page, "Remove: left")
    expect(page.locator(".typed .chip")).to_have_text(["CT", "Female", "Age 61 and over", "2024-10-01 to 2024-10-31"])
    for label, count in (("Female", 2), ("CT", 2), ("2024-10-01 to 2024-10-31", 2), ("Age 61 and over", 3)):
        press(page, f"Remove: {label}")
        expect(page.locator(".card")).to_have_count(count)
    expect(page.locator("textarea[name=text]")).to_have_value("effusion")
    search(page, "CT, 2024")
    expect(page.locator(".hits h1")).to_contain_text("2 patients")


def test_back_shows_the_words_and_filters_of_the_hits_below(sign_in):
    page = sign_in(READER)
    search(page, "effusion")
    page.select_option("[name=sex]", "M")
    page.fill("[name=age_min]", "65")
    page.locator(".toggles label", has_text="CT").click()
    search(page, "nodule")
    page.go_back()
    expect(page.locator(".card")).to_have_count(3)
    for field, value in (("textarea[name=text]", "effusion"), ("[name=sex]", ""), ("[name=age_min]", "")):
        expect(page.locator(field)).to_have_value(value)
    expect(page.locator("[name=modalities]:checked")).to_have_count(0)
    page.go_forward()
    expect(page.locator("textarea[name=text]")).to_have_value("nodule")
    expect(page.locator("[name=modalities]:checked")).to_have_count(1)


def test_a_search_without_hits_is_saved_and_says_when_it_may_be_incomplete(sign_in, site):
    page = sign_in(READER)
    send(site, row("ACC7", "MRN0", "Small pneumothorax."))
    search(page, "pneumothorax")
    expect(page.locator(".caveat")).to_contain_text("may be incomplete")
    menu(page, "Save search")
    page.fill("form[action$=save] [name=name]", "Air")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("form[action$=save] output")).to_contain_text("Saved.")
    catch_up(site)
    page.goto("/")
    follow(page, page.get_by_role("button", name="Air"))
    expect(page.locator(".card")).to_contain_text(["pneumothorax"])
    expect(page.locator(".caveat")).to_have_count(0)
    page.goto("/")
    page.select_option("[name=sex]", "O")
    press(page, "Apply")
    expect(page.locator("summary", has_text="Save search")).to_be_visible()
