"""Against a real provider: npm's oidc-provider, on loopback."""

import base64
import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import OctKey, RSAKey
from pydantic import ValidationError

from schemas.api.access import Caller, Role, SignInFailed
from schemas.errors import Unavailable
from schemas.settings.access import Oidc
from search_api import oidc
from services.access import sessions, tokens
from services.access.claims import caller_of
from tests.feed import ADMIN
from tests.search_api.callers import NO_STUDY, bearer, client_of, entries

PACKAGE = Path(__file__).parents[2] / ".tools/oidc/node_modules/oidc-provider"
CALLBACK, AUDIENCE, SECRET = "http://127.0.0.1:8000/sign-in/callback", "radkin-api", "a secret: with+odd%signs/" * 2
KEY = RSAKey.generate_key(2048, {"kid": "one"})
USERS = {"rui": ["thorax", "brain", "pacs", "other"], "ada": ["it"], "guest": ["other"], "script": ["thorax"]}
GROUPS = {
    "thorax": {"departments": ["chest"]},
    "brain": {"departments": ["neuro"]},
    "pacs": {"reidentify": True},
    "it": {"role": "admin"},
}


@contextmanager
def provider(callback):
    """Yields its issuer."""
    if not (shutil.which("node") and PACKAGE.is_dir()):
        pytest.skip("needs node, and `npm install --prefix .tools/oidc oidc-provider@8.8.1`")
    machine = {"grant_types": ["client_credentials"], "redirect_uris": [], "response_types": []}
    clients = [
        {"client_id": "radkin", "client_secret": SECRET, "redirect_uris": [callback]},
        {"client_id": "public", "token_endpoint_auth_method": "none", "redirect_uris": [callback]},
        {"client_id": "script", "client_secret": "script", **machine},
    ]
    given = {"users": USERS, "audience": AUDIENCE, "clients": clients, "jwks": {"keys": [KEY.as_dict(private=True)]}}
    command = ["node", Path(__file__).with_name("oidc_provider.cjs"), PACKAGE, json.dumps(given)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield next(line.split()[1] for line in process.stdout if line.startswith("ISSUER"))
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def issuer():
    with provider(CALLBACK) as address:
        yield address


@pytest.fixture
def site_with(new_site, issuer):
    def opened(secret=SECRET, **changes):
        table = {"issuer": issuer, "client_id": "radkin", "audience": AUDIENCE, "groups": GROUPS} | changes
        return new_site(oidc=table, oidc_client_secret=secret)

    return opened


def visit(url, user):
    """Be the user's browser until the provider sends it back. Returns the query that it comes back with."""
    with httpx.Client(headers={"X-User": user}, trust_env=False) as browser:
        while not url.startswith(CALLBACK):
            url = str(browser.get(url).next_request.url)
    return dict(parse_qsl(urlsplit(url).query))


def sign_in(site, user):
    url, pending = oidc.begin(site)
    return oidc.finish(site, pending, visit(url, user))


def test_groups_add_up_to_a_role_departments_and_the_right_to_reidentify(site_with):
    site = site_with()
    rui, ada = sign_in(site, "rui"), sign_in(site, "ada")
    assert sessions.resume(site, rui).caller == Caller("oidc:rui", Role.READER, ("chest", "neuro"), reidentify=True)
    assert sessions.resume(site, ada).caller == Caller("oidc:ada", Role.ADMIN, reidentify=False)
    assert [each.credential for each in entries(site, action="sign in")] == ["subject rui", "subject ada"]
    tokens.revoke(site, ADMIN, "oidc:rui")
    assert sessions.resume(site, rui) is None


def test_a_browser_signs_in_through_the_pages(site_with):
    site = site_with()
    browser = client_of(site)
    answer = visit(browser.get("/sign-in/provider").headers["location"], "ada")
    assert client_of(site).get(oidc.CALLBACK_PATH, params=answer).status_code == 401
    assert browser.get(oidc.CALLBACK_PATH, params=answer).status_code == 303
    assert browser.get("/v1/status").status_code == 200
    audited = [(each.caller, each.action) for each in entries(site)]
    assert audited == [("", "refusal"), ("oidc:ada", "link account"), ("oidc:ada", "sign in")]


def test_a_client_without_a_secret_signs_in_with_pkce_alone(site_with):
    site = site_with(secret=None, client_id="public")
    assert sessions.resume(site, sign_in(site, "ada")).caller.role is Role.ADMIN


@pytest.mark.parametrize(
    ("user", "secret", "said"),
    [("guest", SECRET, "no group"), ("unknown", SECRET, "did not sign you in"), ("rui", "wrong", "client secret")],
)
def test_a_failed_sign_in_says_why(site_with, user, secret, said):
    with pytest.raises(SignInFailed, match=said):
        sign_in(site_with(secret), user)


def test_an_answer_serves_only_the_browser_that_asked_and_only_once(site_with, monkeypatch):
    site = site_with()
    (url, pending), (other_url, other_pending) = oidc.begin(site), oidc.begin(site)
    answer, other_state = visit(url, "rui"), dict(parse_qsl(urlsplit(other_url).query))["state"]
    for cookie in (other_pending, "", "junk"):
        with pytest.raises(SignInFailed, match="another browser"):
            oidc.finish(site, cookie, answer)
    with pytest.raises(SignInFailed, match="refused the code"):
        oidc.finish(site, other_pending, visit(url, "rui") | {"state": other_state})
    with monkeypatch.context() as patch, pytest.raises(SignInFailed, match="too long ago"):
        patch.setattr(oidc, "PENDING_SECONDS", -1)
        oidc.finish(site, pending, answer)
    assert oidc.finish(site, pending, answer)
    with pytest.raises(SignInFailed, match="refused the code"):
        oidc.finish(site, pending, answer)


def test_an_id_token_with_another_nonce_is_refused(site_with):
    site = site_with()
    url, pending = oidc.begin(site)
    with pytest.raises(SignInFailed, match="another sign-in"):
        oidc.finish(site, pending, visit(url.replace("nonce=", "nonce=x"), "rui"))


def test_the_api_takes_the_providers_access_token_only_where_an_audience_is_set(site_with, issuer):
    form = {"grant_type": "client_credentials", "resource": "urn:radkin"}
    token = httpx.post(f"{issuer}/token", data=form, auth=("script", "script"), trust_env=False).json()["access_token"]
    site = site_with()
    client = client_of(site)
    assert client.get(f"/v1/studies/{NO_STUDY}", headers=bearer(token)).status_code == 404
    assert client.get("/v1/status", headers=bearer(token)).status_code == 403
    assert {each.caller for each in entries(site)} == {"oidc:script"}
    assert client_of(site_with(audience=None)).get("/v1/status", headers=bearer(token)).status_code == 401


def test_forged_expired_and_misdirected_tokens_are_refused(site_with, issuer):
    sound = {"iss": issuer, "aud": [AUDIENCE], "sub": "ada", "exp": int(time.time()) + 300, "groups": "it"}

    def signed(key=KEY, header=None, **changes):
        claims = {name: value for name, value in (sound | changes).items() if value is not None}
        return jwt.encode({"alg": "RS256", "kid": "one"} | (header or {}), claims, key)

    def unsigned(header):
        parts = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in (header, sound))
        return f"{'.'.join(parts)}."

    refused = [
        signed(exp=int(time.time()) - 60),
        signed(exp=None),
        signed(nbf=int(time.time()) + 600),
        signed(aud="radkin"),
        signed(aud=None),
        signed(iss="https://elsewhere.example"),
        signed(sub=None),
        signed(groups=["other"]),
        signed(groups={"it": True}),
        signed(RSAKey.generate_key(2048)),
        signed(header={"kid": "two"}),
        signed(OctKey.import_key(SECRET), {"alg": "HS256"}),
        *map(unsigned, ({"alg": "none"}, {"alg": "ES256", "kid": "one"}, {"alg": ["RS256"]}, {}, ["alg"], "alg", 7)),
        unsigned({"alg": "RS256", "crit": 3}),
        "..",
    ]
    client = client_of(site_with())
    assert client.get("/v1/status", headers=bearer(signed())).status_code == 200
    assert [client.get("/v1/status", headers=bearer(each)).status_code for each in refused] == [401] * len(refused)


def test_without_its_provider_a_site_answers_503_and_still_takes_its_own_tokens(site_with, issuer):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        client = client_of(site_with(issuer=f"http://127.0.0.1:{deaf.getsockname()[1]}"), ADMIN)
        assert client.get("/v1/status", headers=bearer("a.b.c")).status_code == 503
        assert client.get("/v1/status").status_code == 200
    with pytest.raises(Unavailable, match="to the letter"):
        oidc.begin(site_with(issuer=f"{issuer}/"))


def test_groups_can_lie_in_a_nested_claim_or_one_named_by_a_url():
    for name, claims in (("realm.roles", {"realm": {"roles": ["it"]}}), ("https://a.b/g", {"https://a.b/g": ["it"]})):
        table = Oidc(issuer="https://id.example", client_id="radkin", groups=GROUPS, groups_claim=name)
        assert caller_of(table, claims | {"sub": "7"}) == Caller("oidc:7", Role.ADMIN)


def test_a_provider_beyond_loopback_needs_tls():
    with pytest.raises(ValidationError, match="https"):
        Oidc(issuer="http://id.example", client_id="radkin", groups=GROUPS)
