"""Counting on the pages: from typed words to a trend, from a bar to its studies, and the counts beside the filters."""

import csv
import random

import pytest
from playwright.sync_api import expect

from tests.feed import ADMIN
from tests.search_api.web.browsing import UNNAMED, follow, press, search
from tests.services.test_counts import random_study, store

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(open_site):
    rng = random.Random(1)
    with open_site() as site:
        store(site, *(random_study(rng) for _ in range(300)))
        yield site


def test_typed_words_are_counted_and_every_kind_of_bar_opens_its_studies(sign_in):
    page = sign_in(ADMIN)
    press(page, "Counts", "link")
    expect(page.locator("h1")).to_contain_text("300 studies")
    search(page, "pulmonary embolism, CT")
    expect(page.locator("[name=modalities][value=CT]")).to_be_checked()
    expect(page.locator("[name=present]")).to_have_value("pulmonary embolism")
    assert page.evaluate(UNNAMED) == []
    counted = page.url
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    first_month = next(row for row in rows if row["by"] == "month")
    follow(page, page.locator(".chart a").first)
    expect(page.locator("#tally strong")).to_contain_text(f"{first_month['studies']} stud")
    for by in ("body_part", "age", "finding"):
        page.goto(counted)
        row = page.locator(f"[data-by={by}] tbody tr:has(a)").last
        studies = row.locator(".number").first.inner_text()
        follow(page, row.locator("a"))
        expect(page.locator("#tally strong")).to_contain_text(f"{studies} stud")
    for odd in ("by=month&key=x", "by=age&key=9999", "by=department", "by=week"):
        assert page.request.get(f"/counts/all/open?{odd}").status == 422


def test_the_count_beside_a_filter_is_what_it_finds(sign_in):
    page = sign_in(ADMIN)
    page.check("[name=modalities][value=CT]")
    press(page, "Apply")
    promised = page.locator("[name=modalities][value=MR]").get_attribute("aria-description")
    page.uncheck("[name=modalities][value=CT]")
    page.check("[name=modalities][value=MR]")
    page.uncheck("[name=one_per_patient]")
    press(page, "Apply")
    expect(page.locator("h1")).to_have_text(f"{promised} studies")
    press(page, "Show the trend")
    expect(page.locator("h1")).to_contain_text(f"{promised} studies")
    press(page, "Clear")
    expect(page.locator("h1")).to_contain_text("300 studies")
