"""The viewer's keys, its failures, two viewers in step, and the way from a study into a real PACS."""

import re

import pytest
from playwright.sync_api import expect

from schemas.api.access import Caller, Role
from tests.feed import ADMIN, dicom, ingest, studies_of, uid
from tests.learning import start_with, tiny
from tests.peers import LOCAL, orthanc
from tests.search_api.web.browsing import drag, menu

pytestmark = pytest.mark.slow

LENGTHS = {"ACC1": 4, "ACC2": 2}
FILES = [
    dicom(accession, seed=10 * length + n, series=n, Modality="MR")
    for accession, length in LENGTHS.items()
    for n in range(1, length + 1)
]


@pytest.fixture(scope="module")
def pacs(tmp_path_factory):
    with orthanc(tmp_path_factory.mktemp("orthanc")) as pacs:
        pacs.load(*FILES)
        yield pacs


@pytest.fixture(scope="module")
def site(open_site, pacs):
    query = "StudyInstanceUID={study_uid}&AccessionNumber={accession}&PatientID={patient_id}"
    with open_site(viewer_url=f"http://{LOCAL}:{pacs.http_port}/dicom-web/studies?{query}") as site:
        ingest(start_with(site, tiny("first")), *FILES)
        yield site


@pytest.fixture(scope="module")
def ids(site):
    return [studies_of(site, accession)[0].study_id for accession in LENGTHS]


def test_two_viewers_stay_in_step_and_window_together(sign_in, ids):
    page = sign_in(ADMIN)
    page.goto(f"/compare?study={ids[0]}&study={ids[1]}")
    numbers, windows, together = map(page.locator, ("[data-says=number]", "[data-says=window]", "#together"))
    together.uncheck()
    for strip in page.locator(".strip").all():
        strip.locator("button").first.click()
    together.check()
    for key in ["ArrowDown"] * 6 + ["ArrowUp"] * 3:
        page.keyboard.press(key)
    expect(numbers).to_have_text(["1 / 4", "1 / 2"])
    page.get_by_label("Image 4").click()
    expect(numbers).to_have_text(["4 / 4", "2 / 2 · no further image"])
    page.get_by_label("Image 2").last.click()
    expect(numbers).to_have_text(["2 / 4", "2 / 2"])

    drag(page, page.locator(".stage").first, (0.5, 0.5), (0.7, 0.5))
    expect(windows).to_have_text([re.compile(r"W \d+")] * 2)
    before = windows.all_inner_texts()
    together.uncheck()
    drag(page, page.locator(".stage").last, (0.5, 0.5), (0.7, 0.5))
    expect(windows.last).not_to_have_text(before[1])
    expect(windows.first).to_have_text(before[0])


@pytest.mark.parametrize("fail", [lambda route: route.abort(), lambda route: route.fulfill(status=502, body="<html>")])
def test_keys_work_at_once_and_windowing_outlives_a_failed_request(sign_in, ids, fail):
    page = sign_in(ADMIN)
    page.goto(f"/studies/{ids[0]}?image=0")
    page.keyboard.press("ArrowDown")
    expect(page.locator("[data-says=number]")).to_have_text("2 / 4")
    page.route("**/depth", fail, times=1)
    page.keyboard.press("Shift+ArrowRight")
    expect(page.locator("[data-says=problem]")).to_contain_text("its window cannot be set")
    page.keyboard.press("Shift+ArrowRight")
    expect(page.locator("[data-says=window]")).to_contain_text("W ")
    expect(page.locator("[data-says=problem]")).to_be_empty()
    page.get_by_label("Search their studies").press_sequentially("10-20")
    expect(page.get_by_label("Search their studies")).to_have_value("10-20")


def test_the_link_opens_that_study_in_orthanc(sign_in, ids):
    page = sign_in(Caller("chen", Role.ADMIN, reidentify=True))
    page.goto(f"/studies/{ids[0]}")
    menu(page, "Open in PACS")
    page.get_by_label("Reason, for the audit").fill("Tumour board")
    page.keyboard.press("Enter")
    (study,) = page.request.get(page.get_by_role("link", name="Open in PACS").get_attribute("href")).json()
    assert study["0020000D"]["Value"] == [uid("ACC1")]


def test_a_faulty_upload_is_named(sign_in):
    page, contents = sign_in(ADMIN), {"good.dcm": FILES[0], "<b>notes.txt": b"words"}
    page.set_input_files(
        "[type=file]", [{"name": n, "mimeType": "text/plain", "buffer": b} for n, b in contents.items()]
    )
    expect(page.locator("#ask output")).to_contain_text("<b>notes.txt — File 2: ")
