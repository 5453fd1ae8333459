"""Browser tests. A module gives a module-scoped `site`, often `filled_site`, and its tests call `sign_in`."""

import shutil
from functools import cache

import pytest

from schemas.api.access import Caller, Role
from services.access import sessions
from tests.feed import studies_of
from tests.search_api.web.browsing import chromium, served
from tests.search_api.web.visits import fill


@pytest.fixture(scope="session")
def _filled_home(open_site):
    with open_site() as site:
        fill(site)
    return site.settings.home


@pytest.fixture(scope="module")
def filled_site(open_site, _filled_home, tmp_path_factory):
    """A copy of a site that is filled once, so that no module sees what another has changed."""
    home = shutil.copytree(_filled_home, tmp_path_factory.mktemp("copy") / "home")
    viewer_url = "https://pacs.example/view?accession={accession}"
    with open_site(home=home, viewer_url=viewer_url, max_upload_bytes=2**22) as site:
        yield site


@pytest.fixture(scope="module")
def id_of(site):
    return cache(lambda visit: studies_of(site, visit.accession)[0].study_id)


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright keeps an event loop running, and other tests start their own."""
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def url(site):
    with served(site) as url:
        yield url


@pytest.fixture
def sign_in(site, browser, url):
    """Opens a page as a caller. Any script error, or any request to another host, fails the test."""
    faults = []

    def signed_in(caller, locale="en-GB", **options):
        page = browser.new_context(base_url=url, locale=locale, **options).new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept())
        granter = Caller("granter", Role.ADMIN, reidentify=True)
        page.goto(sessions.sign_in_link(site, granter, caller).removeprefix(site.settings.url))
        return page

    yield signed_in
    for context in browser.contexts:
        context.close()
    assert faults == []
