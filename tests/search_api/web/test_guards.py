"""What holds for every page, without a browser: so all of this also works without JavaScript."""

import html
import re

import pytest
from fastapi.testclient import TestClient

from schemas.api.access import Caller, Role
from schemas.errors import Unavailable
from search_api.app import create_app
from search_api.web import routes
from search_api.web.page import own_path
from services import gold_queries
from services.access import sessions
from services.models import overview
from stores.ledger.research import drafts
from tests.feed import ADMIN, dicom, ingest, row, studies_of
from tests.learning import settle
from tests.search_api.callers import NO_STUDY, READER, entries, token_of
from tests.search_api.test_oidc import issuer, site_with, visit  # noqa: F401

OPEN_TO_ALL = ("/assets", "/sign-in", "/sign-out", "/session", "/prefer")
MARKUP = '<img src=x onerror="alert(1)">'


@pytest.fixture(scope="module")
def site(open_site):
    with open_site(max_upload_bytes=2**20) as site:
        ingest(site, dicom(), row(text=f"Left pleural effusion. {MARKUP}"))
        yield site


def browser_of(site, caller=None, **options):
    client = TestClient(create_app(site), headers={"Accept": "text/html"}, follow_redirects=False, **options)
    if caller:
        assert client.get(sessions.sign_in_link(site, ADMIN, caller).removeprefix(site.settings.url)).is_redirect
    return client


def post(client, url, files=None, **fields):
    data = {"csrf": client.get("/session").json()["csrf"], **fields}
    return client.post(url, data=data, files=files, follow_redirects=True)


def every_route():
    fill = {"number": "0", "version_id": "9", "query_id": "9", "study_id": NO_STUDY}
    modules = [module for module in vars(routes).values() if hasattr(module, "router")]
    for route in (route for module in modules for route in module.router.routes):
        step = "accept" if "gold" in route.path else "pause"
        path = re.sub(r"{(\w+)}", lambda name, step=step: (fill | {"step": step}).get(name[1], "x"), route.path)
        if not path.startswith(OPEN_TO_ALL):
            yield from ((method, path) for method in route.methods)


def test_every_page_needs_a_session_and_every_form_its_secret(site):
    stranger, admin = browser_of(site), browser_of(site, ADMIN)
    assert len(list(every_route())) > 45
    for method, path in every_route():
        if method == "GET":
            assert stranger.get(path).headers["location"].startswith("/sign-in?next=%2F"), path
            assert admin.get(path).status_code < 500, path
        else:
            assert stranger.post(path).status_code == 401, path
            assert [admin.post(path, data=data).status_code for data in ({}, {"csrf": "错"})] == [403, 403], path


def test_an_empty_form_breaks_nothing_and_a_reader_cannot_administer(site):
    admin, reader = browser_of(site, ADMIN), browser_of(site, READER)
    fields = dict.fromkeys(("name", "study_id", "other_study_id", "subject", "department"), "x") | {"role": "admin"}
    for method, path in every_route():
        if method == "POST":
            assert post(admin, path).status_code < 500, path
        if path.startswith("/admin"):
            assert (reader.get(path) if method == "GET" else post(reader, path, **fields)).status_code == 403, path


def test_cookies_policy_and_signing_out(site):
    client = browser_of(site, base_url="https://testserver")
    form = client.get("/sign-in?next=/collections")
    assert "default-src 'none'" in form.headers["content-security-policy"]
    assert "unsafe" not in form.headers["content-security-policy"]
    fields = {"token": token_of(site, READER), "next": "/collections"}
    assert client.post("/sign-in", data=fields).status_code == 401
    fields["nonce"] = re.search(r'name="nonce" value="(\w+)"', form.text)[1]
    assert client.post("/sign-in", data=fields | {"token": "wrong"}).status_code == 401
    entered = client.post("/sign-in", data=fields)
    assert entered.headers["location"] == "/collections"
    assert {"HttpOnly", "SameSite=lax", "Secure"} <= set(entered.headers["set-cookie"].split("; "))
    cookie = client.cookies[sessions.COOKIE]
    assert client.post("/sign-out", data={"csrf": "wrong"}).status_code == 403
    post(client, "/sign-out")
    assert sessions.resume(site, cookie) is None
    assert client.post("/sign-out").headers["location"] == "/sign-in"
    assert not [path for path in client.get("/openapi.json").json()["paths"] if path.startswith(("/search", "/admin"))]


def test_signing_in_through_the_identity_provider(site_with):  # noqa: F811
    client = browser_of(site_with())
    answer = visit(client.get("/sign-in/provider?next=/collections").headers["location"], "rui")
    assert browser_of(client.app.state.context).get("/sign-in/callback", params=answer).status_code == 401
    assert client.get("/sign-in/callback", params=answer).headers["location"] == "/collections"
    assert "rui" in client.get("/collections").text


@pytest.mark.parametrize(
    "url", ["//elsewhere.example", "/\\elsewhere.example", "https://a.example", "/\t/a.example", ""]
)
def test_a_sign_in_returns_only_to_this_site(url):
    assert own_path(url) == "/"


def test_markup_shows_as_text_everywhere(site):
    client, (study,) = browser_of(site, Caller(MARKUP, Role.ADMIN)), studies_of(site, "ACC1001")
    found = post(client, "/search", text=f"effusion </textarea>{MARKUP}", present="effusion")
    collection = post(client, "/collections", name=MARKUP, about=MARKUP).url.path
    post(client, "/collections/add", collection=collection.rpartition("/")[2], study=study.study_id)
    post(client, f"{collection}/studies/{study.study_id}", note=MARKUP)
    post(client, f"{found.url.path}/save", name=MARKUP)
    paths = (
        found.url.path,
        f"/studies/{study.study_id}",
        collection,
        "/collections",
        "/",
        "/admin/audit",
        "/admin/tokens",
    )
    for page in [*map(client.get, paths), post(client, "/search", present=MARKUP, text="a", age_min=MARKUP)]:
        assert "&lt;img src=x" in page.text
        assert "<img src=x" not in page.text


def test_a_search_is_kept_sealed_for_its_owner_and_for_a_while(site, monkeypatch):
    client = browser_of(site, READER)
    found = post(client, "/search", text="effusion wombat")
    assert "Left pleural effusion" in found.text
    assert re.fullmatch(r"/search/[0-9a-f]{24}", found.url.raw_path.decode())
    assert "wombat" not in re.search("<title>.*</title>", found.text)[0]
    assert not any(b"wombat" in path.read_bytes() for path in site.settings.home.glob("ledger.sqlite*"))
    assert entries(site, caller=READER.name, action="search")[-1].studies == [studies_of(site, "ACC1001")[0].study_id]
    assert browser_of(site, ADMIN).get(found.url).status_code == 404
    assert client.get(f"/uploads/{found.url.path.rpartition('/')[2]}/0").status_code == 404
    with monkeypatch.context() as patch, site.ledger.write() as db:
        later = drafts.time.time() + 13 * 3600
        patch.setattr(drafts.time, "time", lambda: later)
        drafts.expire(db)
    assert client.get(found.url).status_code == 404


@pytest.mark.slow
def test_a_re_embedding_is_started_watched_and_rolled_back(new_site):
    def stages(page):
        return re.findall(r'</h2><span class="badge [a-z]*">(\w+)', page.text)

    site = new_site()
    ingest(site, row())
    client = browser_of(site, ADMIN)
    client.headers["Referer"] = "http://testserver/admin/models"
    post(
        client,
        f"{post(client, '/search', text='effusion').url.path}/mark",
        mark=f"right {studies_of(site, 'ACC1001')[0].study_id}",
    )
    post(client, f"/admin/gold/{gold_queries.listed(site, ADMIN)[0].id}/accept")
    started = post(client, "/admin/models/reembed", name="default")
    assert (sorted(stages(started)), "<progress" in started.text) == (["building", "live"], True)
    assert "paused" in stages(post(client, "/admin/versions/2/pause"))
    post(client, "/admin/versions/2/switch")
    settle(site)
    assert "Passed the gate" in client.get("/admin/models").text
    chinese = client.get("/admin/models", headers={"Accept-Language": "zh"}).text
    assert ("1 条金标准查询" in chinese, "金标准：阅片者提交" in chinese) == (True, True)
    (result,) = overview.gate_history(site, ADMIN)
    # Whether the one patient is also held out depends on the site's random key.
    assert result.basis.removesuffix(" and 1 held-out queries") == "1 gold queries"
    assert site.live_version().id == 2
    post(client, "/admin/models/rollback")
    settle(site)
    assert site.live_version().id == 1


def test_each_fault_gives_a_plain_message_and_keeps_what_was_typed(site, monkeypatch):
    def down(*_):
        raise Unavailable("The index at milvus.internal cannot be reached.")

    client, typed = browser_of(site, READER), {"text": "effusion wombat"}
    pages = {
        "is not a DICOM image": post(client, "/search", {"file": ("a.txt", b"words")}, **typed),
        "The lowest age is above the highest.": post(client, "/search", age_min="9", age_max="1", **typed),
        "Your sign-in has expired": browser_of(site).post("/search", data=typed),
    }
    monkeypatch.setattr(site.index, "nearest", down)
    pages["one of its stores is down"] = post(client, "/search", **typed)
    for said, page in pages.items():
        assert said in html.unescape(page.text)
        assert "effusion wombat</textarea>" in page.text
        assert "milvus.internal" not in page.text
    assert [page.status_code for page in pages.values()] == [422, 422, 401, 503]
    large = post(client, "/search", {"file": ("a.dcm", bytes(2**21))})
    assert (large.status_code, "Choose fewer or smaller files" in large.text) == (413, True)
    monkeypatch.setattr(site.ledger, "read", down)
    assert "有存储服务不可用" in client.get("/", headers={"Accept-Language": "zh"}).text
