import pytest
from playwright.sync_api import expect

from schemas.api.access import Caller, Role
from tests.services.worklists.reports import NODULE, load, report

pytestmark = pytest.mark.slow

NURSE = Caller("rui", Role.READER, ("chest",), reidentify=True)
SWAPPED = "FINDINGS: Small left pleural effusion.\nIMPRESSION: Small right pleural effusion."


@pytest.fixture(scope="module")
def site(open_site):
    with open_site(quiet_seconds=0, viewer_url="https://pacs.example/view?accession={accession}") as site:
        load(site, report("ACC1", "MRN1", 400, NODULE), report("ACC2", "MRN2", 1, report_text=SWAPPED))
        yield site


def test_a_bar_opens_its_follow_ups_and_one_is_opened_in_the_pacs_and_closed(sign_in):
    page = sign_in(NURSE)
    page.goto("/follow-up")
    page.get_by_role("link", name="Done 0.0% (0/1)").click()
    page.wait_for_url("**month=*")
    entry = page.locator(".entry")
    entry.get_by_text("Open in PACS").click()
    entry.get_by_role("button", name="Re-identify").click()
    expect(entry.get_by_role("link", name="Open in PACS")).to_have_attribute(
        "href", "https://pacs.example/view?accession=ACC1"
    )
    page.keyboard.press("Escape")
    entry.get_by_text("Close", exact=True).click()
    entry.get_by_label("Why is no follow-up awaited?").fill("Done at another hospital")
    entry.get_by_role("button", name="Close the entry").click()
    expect(entry.locator(".closure")).to_contain_text("Done at another hospital")


def test_a_flag_is_dismissed_in_chinese(sign_in):
    page = sign_in(NURSE, "zh-CN")
    page.goto("/quality")
    expect(page.locator(".entry mark")).to_have_text(["left pleural", "right pleural"])
    page.get_by_text("忽略", exact=True).click()
    page.get_by_role("button", name="忽略此提示").click()
    expect(page.get_by_text("此列表为空。")).to_be_visible()
