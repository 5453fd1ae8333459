"""In Chromium: shared collections, teaching, accounts, gold answers, and the end of a session."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from schemas.api.access import Caller, Role
from schemas.api.models import GoldQuery
from schemas.api.research import Description, Note
from services import gold_queries
from services.access import tokens
from services.research import collections, notes
from stores.ledger.access.tables import sessions
from tests.feed import ADMIN, studies_of
from tests.search_api.callers import READER, token_of
from tests.search_api.web.browsing import UNNAMED, follow, menu, press
from tests.search_api.web.visits import EFFUSION, FIRST_NODULE, GROWN_NODULE

pytestmark = pytest.mark.slow

TUTOR = Caller("tutor", Role.READER, ("chest",))


@pytest.fixture(scope="module")
def site(filled_site):
    return filled_site


@pytest.fixture
def ids(id_of):
    return [id_of(visit) for visit in (EFFUSION, FIRST_NODULE, GROWN_NODULE)]


@pytest.fixture
def rounds(site, ids):
    made = collections.create(site, TUTOR, Description(name="Rounds", department="chest"))
    collections.add(site, TUTOR, made, ids)
    yield made
    collections.delete(site, TUTOR, made)


def shown(page):
    return [card.get_attribute("data-study") for card in page.locator(".card").all()]


def type_note(page, text):
    page.locator("#members summary").first.click()
    page.get_by_label("Note", exact=True).first.fill(text)


def save_note(page):
    page.locator("[data-note]").first.get_by_role("button", name="Save").click()


def test_the_second_writer_of_a_note_is_shown_the_first_and_keeps_their_text(sign_in, rounds):
    one, other = sign_in(TUTOR), sign_in(READER)
    for page, text in ((one, "Meniscus sign."), (other, "Blunted angle.")):
        page.goto(f"/collections/{rounds}")
        type_note(page, text)
    save_note(one)
    expect(one.locator("#toast")).to_have_text("Saved.")
    save_note(other)
    expect(other.get_by_text("Not saved")).to_be_visible()
    expect(other.locator(".theirs").first).to_contain_text("Meniscus sign.\n  tutor")
    expect(other.get_by_label("Note", exact=True).first).to_have_value("Blunted angle.")
    other.get_by_label("Note", exact=True).first.fill("Meniscus sign. Blunted angle.")
    save_note(other)
    expect(other.locator(".note").first).to_contain_text("Meniscus sign. Blunted angle. tutor, rui")
    one.get_by_role("button", name="Remove").first.click()
    expect(one.locator("#toast")).to_contain_text("The note has changed")


def test_a_rename_keeps_the_sharing_and_a_second_adding_says_so(site, sign_in, rounds, ids):
    page = sign_in(replace(TUTOR, departments=("neuro",)))
    page.goto(f"/collections/{rounds}")
    menu(page, "Edit")
    page.get_by_label("Name").fill("Grand rounds")
    press(page, "Save")
    assert collections.names(site, READER) == {rounds: "Grand rounds"}
    page = sign_in(READER, "zh-CN")
    page.goto(f"/studies/{ids[0]}")
    menu(page, "收藏")
    follow(page, page.locator("#picked button.primary"))
    expect(page.locator("#toast")).to_have_text("1 项检查已在该病例集中。")


def test_a_tutor_orders_and_tags_and_a_learner_sees_the_report_only_on_request(site, sign_in, rounds, ids):
    notes.write(site, TUTOR, rounds, ids[0], Note(note="Wombat sign.", tags=["numbat"]))
    page = sign_in(TUTOR)
    page.goto(f"/collections/{rounds}")
    follow(page, page.get_by_role("button", name="Move down").nth(1))
    page.get_by_label("Position").first.fill("2")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert shown(page) == [ids[2], ids[0], ids[1]]
    press(page, "numbat", "link")
    assert (shown(page), page.evaluate(UNNAMED)) == (ids[:1], [])
    menu(page, "Edit")
    page.get_by_label("Tags, separated by commas").first.fill("chest，year 1")
    page.get_by_label("For teaching").check()
    press(page, "Save")

    page, study = sign_in(READER), studies_of(site, EFFUSION.accession)[0]
    answers = (study.findings[:20], study.impression[:10], "Wombat", "numbat", study.images[0].description)
    page.goto("/collections")
    for link in ("year 1", "Rounds", "Start", "Next case"):
        press(page, link, "link")
        assert [each for each in answers if each in page.content()] == []
    expect(page.get_by_role("heading", level=1)).to_have_text("Case 2 of 3")
    expect(page.locator("#report")).to_contain_text(study.history)
    expect(page.locator(".stage img")).to_be_visible()
    expect(page.get_by_role("button", name="Search a region")).to_be_hidden()
    page.get_by_role("link", name="Show the report").click()
    for answer in answers[:4]:
        expect(page.locator("#report")).to_contain_text(answer)
    press(page, "Next case", "link")
    expect(page.get_by_role("link", name="Show the report")).to_be_visible()


def test_an_admin_is_stopped_at_a_slip_and_renews_a_revoked_token(site, sign_in, ids):
    page = sign_in(ADMIN)
    token_of(site, replace(READER, name="bo"))
    page.goto("/admin/tokens")
    follow(page, page.get_by_role("row").filter(has_text="bo").get_by_role("button", name="Revoke", exact=True))
    expect(page.locator("#toast")).to_have_text("The token of bo is revoked.")
    page.get_by_label("Name", exact=True).fill("bo")
    for departments, said in (
        (" ", "Give the reader a department"),
        ("chets", "Did you mean “chest”?"),
        ("chest", "rk_"),
    ):
        page.get_by_label("A reader’s departments").fill(departments)
        page.get_by_role("button", name="Create a token").click()
        expect(page.locator(".secret")).to_contain_text(said)
    expect(page.locator("#accounts")).to_contain_text("bo#2")
    follow(page, page.get_by_role("row").filter(has_text="revoked").get_by_role("link", name="Renew").first)
    page.get_by_role("button", name="Create a token").click()
    expect(page.locator(".secret")).to_contain_text("rk_")
    assert tokens.find(site, page.locator(".secret").inner_text()).account == "bo"

    page.goto(f"/studies/{ids[0]}")
    page.get_by_label("Mend this study").click()
    page.get_by_label("Department", exact=True).fill("nuero")
    page.get_by_role("button", name="Move to department").click()
    expect(page.get_by_text("Did you mean “neuro”?")).to_be_visible()


def test_rejecting_an_offered_gold_answer_keeps_the_accepted_ones(site, sign_in, ids):
    gold_queries.add(site, ADMIN, [GoldQuery(text="effusion", expected=ids[:1])])
    for study_id in ids[1:]:
        gold_queries.offer(site, READER, "effusion", study_id, right=True)
    page = sign_in(ADMIN)
    page.goto("/admin/gold")
    for study_id, step in ((ids[1], "Reject"), (ids[2], "Accept")):
        follow(page, page.locator("#offers tr", has_text=study_id).get_by_role("button", name=step))
    assert set(page.locator("#accepted a").all_inner_texts()) == {ids[0], ids[2]}


def idle(site, seconds):
    with site.ledger.write() as db:
        db.execute(sessions.update().values(seen_at=sessions.c.seen_at - seconds))


def test_signing_out_clears_every_tab_also_if_the_session_has_ended(site, sign_in, ids):
    for has_ended in (False, True):
        page = sign_in(READER)
        tabs = [page.context.new_page(), page]
        for tab in tabs:
            tab.goto(f"/studies/{ids[0]}")
        menu(page, "rui")
        idle(site, 3600 * has_ended)
        page.get_by_role("button", name="Sign out").click()
        for tab in tabs:
            expect(tab.get_by_label("Access token")).to_be_visible()
        page.go_back()
        assert ids[0] not in page.inner_text("body")


def test_an_idle_page_clears_itself_and_a_draft_waits_for_its_writer(site, sign_in, rounds, ids):
    page = sign_in(READER)
    page.clock.install()
    page.goto(f"/collections/{rounds}")
    idle(site, 600)
    assert [page.request.get(url).json()["seconds"] < 1201 for url in ("/session", "/session?attended")] == [
        True,
        False,
    ]
    for name, restored in (("rui", "Half a thought"), ("stranger", "")):
        type_note(page, "Half a thought")
        idle(site, 3600)
        page.clock.fast_forward(16_000)
        expect(page.get_by_text("Your session has ended")).to_be_visible()
        assert not [word for word in (ids[0], "Half a thought") if word in page.content()]
        page.get_by_label("Access token").fill(token_of(site, replace(READER, name=name)))
        press(page, "Sign in")
        expect(page.locator("[name=note]").first).to_have_value(restored)
        page.keyboard.press("Escape")
    assert page.evaluate("sessionStorage.length") == 0
