"""An administrator's jobs in a real browser, on PostgreSQL, Redis and MinIO, with tiny models and a worker."""

import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from sqlalchemy import text

from encoders.presets import presets
from schemas.api.access import Caller, Role
from schemas.model import TextSpec
from stores.ledger.models import trained
from tests.feed import ADMIN, dicom, ingest, row, status, table
from tests.learning import fill, settle, start_with, tiny
from tests.search_api.callers import READER, client_of
from tests.search_api.web.browsing import UNNAMED, follow, menu, press, search
from tests.sites import production_stores
from workers.inline import INGEST
from workers.runner import heartbeat, run_batch

pytestmark = pytest.mark.slow

ROOT = Caller("root", Role.ADMIN, reidentify=True)


@pytest.fixture(scope="module")
def site(open_site):
    with production_stores() as stores, open_site(**stores) as site:
        fill(start_with(site, tiny("first")), range(6), pictured=[0])
        yield site


@contextmanager
def worker(site):
    over = threading.Event()

    def work():
        while not over.wait(0.1):
            any(run_batch(site, kind) for kind in INGEST)

    thread = threading.Thread(target=work)
    with heartbeat(site.ledger, ["intake"]):
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()


def test_a_reader_s_main_path_and_every_admin_page(sign_in):
    page = sign_in(READER)
    search(page, "left pleural effusion")
    follow(page, page.locator(".card", has=page.locator("img")).locator(".cover"))
    page.keyboard.press("Shift+ArrowRight")
    expect(page.locator("[data-says=window]")).to_contain_text("W ")
    menu(page, "Collect")
    page.get_by_label("New collection").fill("Teaching")
    page.keyboard.press("Enter")
    expect(page.get_by_text("1 study added.")).to_be_visible()
    page = sign_in(ROOT)
    page.goto("/admin")
    for url in page.locator(".top nav a, .admin > nav a").evaluate_all("links => links.map(link => link.href)"):
        assert page.request.get(url).status == 200, url


def test_re_embedding_with_other_towers(site, sign_in, monkeypatch):
    absent = replace(tiny("other"), name="absent", text=TextSpec(source="nobody/no-such-model"))
    offered = presets() | {"other": tiny("other", size=28), "absent": absent}
    for module in ("registry", "overview"):
        monkeypatch.setattr(f"services.models.{module}.presets", lambda: offered)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    page = sign_in(ADMIN)
    page.goto("/admin/models")
    menu(page, "Re-embed")
    page.get_by_role("combobox").select_option("absent")
    page.get_by_role("button", name="Start").click()
    expect(page.locator(".sheet output.problem")).to_contain_text("nobody/no-such-model is not in the cache")
    assert client_of(site, ADMIN).post("/v1/versions", json={"name": "absent"}).status_code == 422

    page.get_by_role("combobox").select_option("other")
    page.get_by_label("Go live even if the gate refuses").check()
    press(page, "Start")
    settle(site)
    expect(page.locator(".version", has_text="other").locator(".badge").first).to_have_text("live")
    assert site.live_version().spec.image.size == 28
    page.goto("/")
    search(page, "right pneumothorax")
    expect(page.locator(".card").first).to_contain_text("right pneumothorax")


def test_a_model_can_be_chosen_as_soon_as_it_is_trained(site, sign_in):
    page = sign_in(ADMIN)
    page.goto("/admin/models")
    menu(page, "Train")
    page.get_by_label("Name").fill("ours")
    press(page, "Train on the archive’s pairs")
    expect(page.locator("#usable option", has_text="ours")).to_have_count(0)
    with site.ledger.write() as db:
        trained.update(db, "ours", stage="trained")
    expect(page.locator("#usable")).to_have_value("ours")


def test_working_through_a_long_quarantine(site, sign_in):
    rows = [row(f"ACC{n}", f"MRN{n}", study_date="soon") for n in range(7000, 7052)]
    ingest(site, table(*rows), b"patient_id,colour\r\n1,red\r\n", b"patient_id,colour\r\n2,green\r\n")
    ingest(site, dicom("ACC8", "MRN1"), dicom("ACC8", "MRN2", StudyInstanceUID="1.2.3"))
    page = sign_in(ROOT)
    page.goto("/admin/review")
    entries, answer = page.locator(".entries tbody tr"), page.locator("#refused output")
    expect(page.locator(".conflict")).to_contain_text("they cannot be linked")
    expect(page.get_by_role("button", name="Link them")).to_have_count(0)
    expect(page.locator(".groups tbody .number")).to_have_text(["52", "2"])
    assert page.evaluate(UNNAMED) == []

    follow(page, page.locator(".groups a").last)
    assert len(set(entries.all_inner_texts())) == 2
    entries.first.get_by_role("button", name="Which file?").click()
    expect(entries.first.locator("output")).to_have_text("reports.csv")
    with worker(site):
        entries.first.get_by_role("button", name="Retry").click()
        expect(answer).to_contain_text("Refused again: 1. None of the first 50 rows")
    expect(answer).to_have_class("problem")

    follow(page, page.locator(".groups a").first)
    press(page, "Next", "link")
    expect(entries.last).to_contain_text("Row 53:")
    page.locator(".entries [data-ticks-all]").check()
    page.get_by_role("button", name="Dismiss the ticked").click()
    expect(entries).to_have_count(50)
    page.get_by_role("button", name="Dismiss all").first.click()
    expect(answer).to_have_text("Dismissed: 50.")
    expect(entries).to_have_count(2)
    assert status(site).quarantined == 2


def test_the_audit_is_filtered_loosely_and_a_broken_chain_is_shown_at_its_entry(site, sign_in):
    for name in ("Li Wei", "Li Weiming", "Li Wei", "Li Wei"):
        client_of(site, Caller(name, Role.READER, ("chest",))).post("/v1/search", json={"text": "cyst"})
    page = sign_in(ADMIN, "zh-CN")
    for query, count in (("caller=wei&action=SEAR", 4), ("caller=Li+Wei&action=search&exact=on", 3), ("caller=%25", 0)):
        page.goto(f"/admin/audit?{query}")
        assert page.locator("tbody tr").count() == count
    press(page, "校验审计链")
    expect(page.locator(".verdict[role=status] .id")).to_contain_text(":")
    for damage, said in (("UPDATE audit SET caller = 'nobody'", "有问题"), ("DELETE FROM audit", "缺失")):
        with site.ledger.write() as db:
            db.execute(text(f"{damage} WHERE id = 2"))
        press(page, "校验审计链")
        expect(page.get_by_role("alert")).to_contain_text("已被篡改")
        expect(page.locator("tr.faulty")).to_contain_text(said)
        expect(page.locator("tr.faulty .number")).to_contain_text("2")
