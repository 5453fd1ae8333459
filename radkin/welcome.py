"""What `radkin up` says once it serves, and the tour that `--demo` adds."""

import json
import shlex
import sys
import time
import urllib.request
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ingest.site import Site
from radkin.display import print_response
from schemas.access import Caller, Role
from schemas.search import SearchResponse
from schemas.settings import DEFAULT_HOME, INBOX, Source
from stores.ledger import access

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def _call(url: str, body: Any = None, token: str = "") -> bytes:
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    with _DIRECT.open(urllib.request.Request(url, body and json.dumps(body).encode(), headers), timeout=30) as answer:
        content: bytes = answer.read()
    return content


def welcome(site: Site, demo: bool) -> None:
    settings = site.settings
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    url = f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"
    print("Starting. The first start downloads the models, about 600 MB.", flush=True)
    if demo:
        _load_demo(site)
    while not site.stopping.is_set():
        try:
            _call(f"{url}/readyz")
        except OSError:
            time.sleep(0.5)
            continue
        print(f"Radkin is ready at {url} and watches {settings.home / INBOX}. Ctrl-C stops it.", flush=True)
        if demo:
            _tour(site, url)
        return


def _load_demo(site: Site) -> None:
    from ingest.folders import take, walk
    from radkin.demo import write_demo_feed
    from workers.catchup import catch_up

    with TemporaryDirectory() as folder:
        write_demo_feed(Path(folder))
        count = sum(map(len, take(site, walk(Path(folder), site.settings.home), Source(name="demo"))))
    print(f"Loading the demo feed: {count} files of invented studies.", flush=True)
    catch_up(site, on_outage=lambda _: None, lend_a_hand=False)


def _tour(site: Site, url: str) -> None:
    from radkin.demo import EXAMPLE_QUERIES

    with site.ledger.write() as db:
        token = access.create_token(db, Caller("demo", Role.ADMIN))
    first, *others = EXAMPLE_QUERIES
    home = (
        ""
        if site.settings.home == DEFAULT_HOME.expanduser()
        else f"RADKIN_HOME={shlex.quote(str(site.settings.home))} "
    )
    command = f"{home}{shlex.quote(sys.argv[0])} search"
    print(f"\nSearching for: {first}\n")
    print_response(SearchResponse.model_validate_json(_call(f"{url}/v1/search", {"text": first, "limit": 3}, token)))
    print("\nMake the next search in another terminal:\n")
    for query in others[:3]:
        print(f"  {command} {shlex.quote(query)}")
    body = shlex.quote(json.dumps({"text": others[0]}, ensure_ascii=False))
    print(
        f"  curl {url}/v1/search -H 'Authorization: Bearer {token}' -H 'Content-Type: application/json' -d {body}",
        flush=True,
    )
