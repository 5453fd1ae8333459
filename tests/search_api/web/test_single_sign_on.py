"""OpenID Connect in Chromium, against npm's oidc-provider. To the browser, the two are different sites."""

import pytest
from playwright.sync_api import expect

from services.access import accounts, tokens
from tests.feed import ADMIN
from tests.platform import free_port
from tests.search_api.test_oidc import GROUPS, SECRET, provider
from tests.search_api.web.browsing import menu, press, served

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(open_site):
    url = f"http://localhost:{(port := free_port())}"
    with provider(f"{url}/sign-in/callback") as issuer:
        oidc = {"issuer": issuer, "client_id": "radkin", "groups": GROUPS}
        with open_site(public_url=url, oidc=oidc, oidc_client_secret=SECRET) as site, served(site, port):
            yield site


def arrive(site, browser, user):
    page = browser.new_context(
        base_url=site.settings.url, locale="en-GB", extra_http_headers={"X-User": user}
    ).new_page()
    page.goto("/collections")
    press(page, "Sign in with your hospital account", "link")
    return page


def test_a_reader_signs_in_is_signed_out_by_an_admin_and_returns_to_their_work(site, browser):
    page = arrive(site, browser, "rui")
    assert page.url == f"{site.settings.url}/collections"
    assert (page.request.get("/admin").status, page.evaluate("document.cookie")) == (403, "")
    menu(page, "New collection")
    page.get_by_label("Name").fill("Rounds")
    press(page, "Create")

    assert tokens.revoke(site, ADMIN, "oidc:rui").accounts == ["oidc:rui"]
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.get_by_text("Your session has ended")).to_be_visible()
    press(page, "Sign in with your hospital account", "link")
    expect(page.get_by_role("heading", name="Rounds")).to_be_visible()
    assert [(each.id, each.oidc) for each in accounts.listed(site, ADMIN)] == [("oidc:rui", True)]


def test_someone_in_no_group_or_unknown_to_the_provider_is_told_why(site, browser):
    for user, said in (("guest", "in no group"), ("nobody", "did not sign you in")):
        page = arrive(site, browser, user)
        expect(page.get_by_role("alert")).to_contain_text(said)
        assert page.request.get("/session").json()["account"] is None
