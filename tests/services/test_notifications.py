"""Notifications, delivered by the workers' jobs to a real SMTP server and a real HTTP server on loopback."""

import json
import socket
import threading
import time
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller

from runtime.logging import formatters
from schemas.api.access import Caller, Role
from schemas.api.notifications import NewNotification
from schemas.api.research import SearchToSave
from schemas.errors import BadQuery
from services.access import accounts, sessions, tokens
from services.notifications import setup
from services.research import saved_searches
from stores.ledger.access import sign_ins
from stores.ledger.queue import jobs
from tests.feed import ADMIN, row
from tests.search_api.callers import READER, client_of, entries, token_of
from tests.services.test_cohorts import take_in
from workers.inline import send_notifications
from workers.runner import run_batch

SECRET = "s3cr3t-hook-key"
NODULE = "FINDINGS: A 9 mm lung nodule.\nIMPRESSION: Lung nodule. Recommend chest CT in 3 months."


class Mailbox:
    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port, self.mails = free.getsockname()[1], []

    async def handle_DATA(self, server, session, envelope):
        mail = message_from_bytes(envelope.content, policy=policy.default)
        self.mails.append((envelope.rcpt_tos, mail["subject"], mail.get_body("plain").get_content()))
        return "250 OK"

    @contextmanager
    def up(self):
        server = Controller(self, hostname="127.0.0.1", port=self.port, server_hostname="localhost")
        server.start()
        try:
            yield
        finally:
            server.stop()


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.posts += [(self.path, body)] * (self.server.status == 200)
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_): ...


@pytest.fixture
def hook():
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.posts, server.status = [], 200
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def mailbox():
    return Mailbox()


@pytest.fixture
def channels(hook, mailbox):
    return [
        {"name": "mail", "url": f"mailto://127.0.0.1:{mailbox.port}?from=radkin@example.org"},
        {"name": "hook", "url": f"json://127.0.0.1:{hook.server_port}/{SECRET}"},
        {"name": "broken", "url": f"nonsense://{SECRET}"},
    ]


@pytest.fixture
def site(new_site, channels):
    site = new_site(quiet_seconds=0, channels=channels)
    token_of(site, READER)
    return site


def add(site, **given):
    usual = {"about": "follow_up", "account": "rui", "channel": "hook"}
    return setup.add(site, ADMIN, NewNotification(**usual | given))


def end_a_night(site):
    with site.ledger.write() as db:
        jobs.enqueue(db, jobs.Kind.SUMMARY, ["fetched"], arrived_at=1)
    run_batch(site, jobs.Kind.SUMMARY)
    send_notifications(site)


def retry(site):
    """As when the wait is over."""
    with site.ledger.write() as db:
        jobs.hurry(db, jobs.Kind.NOTIFY, time.time())
    send_notifications(site)


def nodules(site, *departments):
    take_in(site, *(row(f"ACC20{n}", f"MRN60{n}", NODULE, department=each) for n, each in enumerate(departments, 10)))


def test_a_mail_server_that_is_down_delays_each_days_message_and_loses_none(size, new_site, channels, mailbox):
    site = new_site(**size, quiet_seconds=0, channels=channels)
    token_of(site, READER)
    add(site, channel="mail", to="rui+ct@example.org", language="zh")
    nodules(site, "chest", "chest", "neuro")
    end_a_night(site)
    for _ in range(jobs.MAX_ATTEMPTS + 1):
        retry(site)
    end_a_night(site)
    (failing,) = setup.listed(site, ADMIN)
    assert (failing.waiting, failing.sent_at) == (2, None)
    assert "mail did not take" in failing.problem
    assert "radkin_notifications_failing 1.0" in client_of(site).get("/metrics").text
    with mailbox.up():
        retry(site)
        retry(site)
    assert [(to, subject) for to, subject, _ in mailbox.mails] == [(["rui+ct@example.org"], "Radkin：随访")] * 2
    assert mailbox.mails[0][2].split()[:2] == ["逾期的随访：0", "到期的随访：2"]
    assert f"{site.settings.url}/follow-up" in mailbox.mails[0][2]
    (sent,) = setup.listed(site, ADMIN)
    assert (sent.waiting, sent.problem, len(entries(site, action="send notification"))) == (0, None, 2)


def test_a_saved_search_sends_only_its_count_and_goes_with_its_search(site, hook):
    wanted = SearchToSave(name="Quorvex nodules", search={"filters": {"findings": {"present": ["lung nodule"]}}})
    search_id = saved_searches.save(site, READER, wanted)
    assert [each.name for each in setup.choices(site, ADMIN).saved_searches] == ["[?] nodules"]
    add(site, about="saved_search", saved_search=search_id, title="Watch\nlist 13800138000")
    end_a_night(site)
    assert hook.posts == []
    nodules(site, "chest", "neuro")
    end_a_night(site)
    ((path, body),) = hook.posts
    count, _, link = body["message"].splitlines()
    assert (path, count, link) == (
        f"/{SECRET}",
        "New studies since you last looked: 1",
        f"{site.settings.url}/collections",
    )
    assert body["title"].startswith("Watch list [")
    assert len(saved_searches.look(site, READER, search_id).hits) == 1
    saved_searches.delete(site, READER, search_id)
    assert setup.listed(site, ADMIN) == []


@pytest.mark.parametrize("status", [302, 500])
def test_a_failure_is_told_without_the_channels_secret(site, hook, caplog, status):
    caplog.set_level("DEBUG")
    caplog.handler.setFormatter(formatters.Text())
    hook.status, client = status, client_of(site, ADMIN)
    made = client.post("/v1/notifications", json={"about": "quality", "account": "rui", "channel": "hook"}).json()
    assert client.post(f"/v1/notifications/{made['id']}/send").status_code == 202
    send_notifications(site)
    told = [client.get(f"/v1/notifications{path}").text for path in ("", "/choices")]
    assert json.loads(told[0])[0]["waiting"] == 1
    assert SECRET not in repr([told, site.settings, entries(site), caplog.text])
    assert "A notification waits" in caplog.text
    assert client.delete(f"/v1/notifications/{made['id']}").status_code == 204
    hook.status = 200
    retry(site)
    assert hook.posts == []


def test_someone_who_has_left_is_sent_nothing_and_a_merged_account_is_followed(site, hook):
    add(site)
    nodules(site, "chest", "neuro", "neuro")
    hook.status = 503
    end_a_night(site)
    tokens.revoke(site, ADMIN, "rui")
    hook.status = 200
    retry(site)
    end_a_night(site)
    assert hook.posts == []
    assert "no valid token" in setup.listed(site, ADMIN)[0].problem
    sessions.open_for(site, Caller("oidc:rui", Role.READER, ("neuro",), credential="subject 7"))
    accounts.merge(site, ADMIN, "rui", "oidc:rui")
    end_a_night(site)
    assert "Due follow-ups: 2" in hook.posts[0][1]["message"]
    assert setup.listed(site, ADMIN)[0].problem is None


def test_rights_from_single_sign_on_lapse_and_can_be_revoked(site, monkeypatch):
    def departments():
        with site.ledger.read() as db:
            return (caller := accounts.standing_rights(db, "oidc:li")) and caller.departments

    for granted in (("chest", "neuro"), ("neuro",)):
        sessions.close(site, sessions.open_for(site, Caller("oidc:li", Role.READER, granted, credential="subject 8")))
        assert departments() == granted
    with monkeypatch.context() as patch:
        patch.setattr(sign_ins, "TRUSTED_DAYS", 0)
        assert departments() is None
    tokens.revoke(site, ADMIN, "oidc:li")
    assert departments() is None


def test_only_an_administrator_sets_one_up_and_a_fault_is_named(site):
    body = {"about": "follow_up", "account": "rui", "channel": "hook"}
    assert client_of(site, READER).post("/v1/notifications", json=body).status_code == 403
    nodules(site, "neuro")
    faults = [
        ("channel", {"channel": "pigeon"}),
        ("channel", {"channel": "broken"}),
        ("to", {"channel": "mail"}),
        ("to", {"to": "rui@example.org"}),
        ("account", {"account": "nobody"}),
        ("department", {"department": "neuro"}),
        ("department", {"department": "nowhere"}),
        ("saved_search", {"about": "saved_search", "saved_search": "0"}),
        ("saved_search", {"saved_search": "0"}),
    ]
    for field, given in faults:
        with pytest.raises(BadQuery) as refusal:
            add(site, **given)
        assert (refusal.value.field, SECRET in str(refusal.value)) == (field, False)
    injected = body | {"channel": "mail", "to": "a@example.org&bcc=b@example.org"}
    assert client_of(site, ADMIN).post("/v1/notifications", json=injected).status_code == 422
