"""A stand-in for an OpenAI-compatible server on loopback, which fails as it is told to."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from stores.ledger.queue import jobs
from workers.runner import run_batch


def reply(answer, quote=""):
    return json.dumps({"quote": quote, "answer": answer})


def read_plainly(report, question):
    """It knows of fractures, and of sizes in millimetres."""
    if "short axis" in question:
        found = re.search(r"node of (\d+) mm", report)
        return reply(int(found[1]), found[0]) if found else reply("not stated")
    found = re.search(r"(non)?displaced fracture", report, re.IGNORECASE)
    return reply("no" if found[1] else "yes", found[0]) if found else reply("not stated")


class StandIn:
    """A word is a token. `read` gives a reply's content, or else a status, a body and headers."""

    def __init__(self):
        self.url = ""
        self.reset()

    def reset(self):
        self.read, self.outage, self.kept_tokens = read_plainly, None, lambda count: count
        self.requests, self.asked = [], []

    def respond(self, body):
        if self.outage:
            return self.outage
        text = body["messages"][-1]["content"]
        content = "{"
        if body["max_tokens"] > 1:
            report, _, question = text.removeprefix("<report>\n").rpartition("\n</report>\n")
            self.asked.append((report, question))
            if not isinstance(content := self.read(report, question), str):
                return content
        tokens = self.kept_tokens(sum(len(message["content"].split()) for message in body["messages"]))
        usage = tokens and {"prompt_tokens": tokens, "completion_tokens": len(content.split())}
        return 200, {"choices": [{"message": {"role": "assistant", "content": content}}], "usage": usage}, {}


@contextmanager
def serving():
    model = StandIn()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            model.requests.append(({name.lower(): value for name, value in self.headers.items()}, body))
            status, answer, headers = model.respond(body)
            with suppress(ConnectionError):
                self.send_response(status)
                for name, value in {"Content-Type": "application/json", **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        model.url = f"http://127.0.0.1:{server.server_port}/v1"
        yield model
        server.shutdown()


def work(site, questionnaire_id=None):
    """Do the questions that are due. Those of the given questionnaire do not wait for their time."""
    for kind in (jobs.Kind.GATHER, jobs.Kind.ASK):
        if questionnaire_id:
            with site.ledger.write() as db:
                jobs.make_due(db, kind, questionnaire_id)
        while run_batch(site, kind):
            pass
