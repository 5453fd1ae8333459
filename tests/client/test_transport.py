"""Retries, errors and the token, against a server on loopback that fails as it is told to."""

import json
import logging
import threading
import traceback
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import radkin_client as rk
from radkin_client import transport
from tests.platform import free_port

TOKEN = "secret-0f9a8b7c"
COUNTS = {"studies": 3, "patients": 2, "of": 9, "groups": []}
HANG_UP = None


def reply(status=200, body=COUNTS, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return status, body if isinstance(body, bytes) else json.dumps(body).encode(), named


def busy(status, wait):
    return reply(status, {"detail": "Radkin is busy."}, Retry_After=wait, X_Request_ID="r42")


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.server.asked.append((self.path, self.rfile.read(int(self.headers.get("Content-Length", 0)))))
        script = self.server.script
        if given := script.pop(0) if len(script) > 1 else script[0]:
            status, body, headers = given
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        server.url = f"http://127.0.0.1:{server.server_port}"
        yield server
        server.shutdown()


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(transport, "sleep", (waits := []).append)
    monkeypatch.setattr(transport, "monotonic", lambda: sum(waits))
    return waits


@pytest.fixture(scope="module")
def _client(server):
    with rk.Client(server.url, TOKEN) as client:
        yield client


@pytest.fixture
def answering(server, _client, waits):
    """A client whose server gives these answers, and the last of them ever after."""

    def scripted(*script):
        server.script, server.asked = list(script), []
        return _client

    return scripted


def test_a_read_waits_as_long_as_it_is_told(answering, waits):
    soon = format_datetime(datetime.now(UTC) + timedelta(seconds=90), usegmt=True)
    client = answering(busy(429, "7"), busy(503, "5"), busy(503, soon), reply())
    assert client.counts().studies == 3
    assert waits == [7, 5, pytest.approx(90, abs=30)]


@pytest.mark.parametrize("fault", [HANG_UP, reply(502, b"<html>"), busy(503, "soon"), reply(Content_Length=999)])
def test_without_a_time_it_backs_off_and_gives_up(answering, server, waits, fault):
    with pytest.raises(rk.Unavailable, match="Given up after try 5"):
        answering(fault).counts()
    assert (len(server.asked), waits) == (5, pytest.approx([0.5, 1, 2, 4], rel=0.21))


@pytest.mark.parametrize(("wait", "waited"), [("3600", []), ("50", [50, 50]), ("9" * 400, [])])
def test_it_neither_comes_back_early_nor_waits_past_its_patience(answering, waits, wait, waited):
    with pytest.raises(rk.Unavailable, match=r"Radkin is busy. \(HTTP 429, request r42\)") as raised:
        answering(busy(429, wait)).counts()
    assert (waits, raised.value.status, raised.value.request_id) == (waited, 429, "r42")


@pytest.mark.parametrize("fault", [HANG_UP, busy(503, "1"), reply(500), reply(502), reply(504), reply(200, b"<html>")])
def test_a_write_that_may_have_happened_is_never_repeated(answering, server, fault):
    client = answering(fault)
    for write in (client.collections.create, client.collections.delete):
        with pytest.raises(rk.UnknownOutcome, match="look before you repeat it"):
            write("c1")
    assert len(server.asked) == 2


def test_a_write_that_was_not_begun_is_repeated(answering, server, waits):
    answering(busy(429, "2"), reply(204, b"")).collections.delete("c1")
    assert (len(server.asked), waits) == (2, [2])
    with rk.Client(f"http://127.0.0.1:{free_port()}", TOKEN) as client, pytest.raises(rk.Unavailable, match="reached"):
        client.collections.delete("c1")
    assert len(waits) == 5


def test_the_token_is_not_shown_logged_or_sent_on(answering, server, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    client, shown = answering(reply(307, b"", Location=f"{server.url}/elsewhere")), []
    with pytest.raises(rk.UnexpectedAnswer, match="redirects"):
        client.counts()
    assert [path for path, _ in server.asked] == ["/v1/counts"]
    faulty = (
        answering(reply(502, f"<html>Bearer {TOKEN}".encode())).counts,
        lambda: rk.Client(TOKEN, server.url),
        lambda: rk.Client(server.url, f"{TOKEN}\nmore"),
        lambda: rk.Client(server.url.replace("//", f"//me:{TOKEN}@"), TOKEN),
    )
    for call in faulty:
        with pytest.raises((rk.Unavailable, ValueError)) as raised:
            call()
        shown += traceback.format_exception(raised.value)
    shown += [repr(each) for each in (client, vars(client), vars(client._transport), client._transport._http.headers)]
    assert "Trying again" in caplog.text
    assert TOKEN not in "".join([*shown, caplog.text])


def test_it_goes_to_its_url_whatever_the_proxy_variables_say(answering, server, monkeypatch):
    answering(reply())
    monkeypatch.delenv("no_proxy", raising=False)
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("http_proxy", server.url)
    with rk.Client(f"{server.url}/radkin/", f" {TOKEN}\n") as client:
        client.counts()
    assert [path for path, _ in server.asked] == ["/radkin/v1/counts"]


@pytest.mark.parametrize("study_id", ["", ".", "..", "a/b", None])
def test_an_id_cannot_lead_to_another_route(answering, server, study_id):
    with pytest.raises(ValueError, match="An id is"):
        answering(reply(204, b"")).collections.remove("c1", study_id)
    assert server.asked == []


def test_what_a_newer_server_adds_is_kept(answering, server):
    group = {"key": "CT", "studies": 3, "patients": 2, "of": 9, "items": [1], "median": {"age": 60}}
    notice = {"code": "novel", "text": "Mind this.", "level": 2}
    with pytest.warns(rk.RadkinWarning, match="Mind this"):
        counts = answering(reply(body=COUNTS | {"groups": [group], "notices": [notice], "ms": 4})).counts(shape="round")
    assert (counts.ms, counts.groups[0].median, counts.groups[0]["items"]) == (4, {"age": 60}, [1])
    assert json.loads(server.asked[0][1]) == {"filters": {"shape": "round"}}
    assert counts.to_frame().to_dict("records") == [group | {"rate": 3 / 9}]


@pytest.mark.parametrize(
    "fault", [reply(200, b"a,b\n1,", Content_Length=99, Content_Type="text/csv"), reply(200, b"<html>Sign in")]
)
def test_a_failed_export_leaves_the_earlier_file_and_no_other(answering, tmp_path, fault):
    (file := tmp_path / "cohort.csv").write_text("earlier")
    with pytest.raises((rk.Unavailable, rk.UnexpectedAnswer)):
        answering(fault).export(file, "nodule")
    assert (list(tmp_path.iterdir()), file.read_text()) == ([file], "earlier")
    with pytest.warns(rk.RadkinWarning, match="marked “cut”"):
        answering(
            fault if fault[2] else HANG_UP, reply(200, b"a,b\n", Content_Type="text/csv", Radkin_Notices="cut")
        ).export(file, "nodule")
    assert file.read_text() == "a,b\n"
