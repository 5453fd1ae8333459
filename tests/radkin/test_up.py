"""The whole platform as real processes, in both sizes."""

import json

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.feed import dicom, row, table, uid
from tests.platform import Radkin, eventually, is_ready

pytestmark = pytest.mark.long

IDENTIFIERS = ("Quorvex", "Halmira", "MRN5001", "ACC1001", uid("ACC1001"), "13912345678")


def holding_identifiers(*places):
    files = [path for place in places for path in (place, *place.rglob("*")) if path.is_file()]
    return [p for p in files if "inbox" not in p.parts and any(word.encode() in p.read_bytes() for word in IDENTIFIERS)]


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(each.name, *sorted(each.labels.values())): each.value for family in families for each in family.samples}


def test_the_platform_follows_its_inbox_outlives_its_children_and_stops_cleanly(size, tmp_path):
    radkin = Radkin(tmp_path / "home", {**size, "quiet_seconds": 1, "settle_seconds": 0.2, "lease_seconds": 3})
    log, inbox = tmp_path / "up.log", radkin.home / "inbox" / "Quorvex^Halmira"
    with radkin.up(log) as (process, client):

        def paired():
            return client.get("/v1/status").json().get("paired")

        inbox.mkdir()
        (inbox / "IM1").write_bytes(dicom())
        (inbox / "broken.dcm").write_bytes(dicom(number=2)[:-900])
        (inbox / "ris.csv").write_bytes(table(row(text="Left pleural effusion. Call Halmira on 13912345678.")))
        eventually(lambda: paired() == 1)
        (hit,) = client.post("/v1/search", json={"text": "左侧胸腔积液"}).json()["hits"]
        assert client.get(hit["preview_url"]).content.startswith(b"\x89PNG")
        assert "already running" in radkin.run("up", expect=2).stderr

        seen = samples(client)
        assert seen["radkin_items_total", "quarantined", "read"] == seen["radkin_quarantined",] == 1
        assert seen["radkin_encode_seconds_count", "images"] == seen["radkin_search_seconds_count", "ok", "text"] == 1
        assert seen["radkin_arrival_to_searchable_seconds_count",] >= 1

        for child in process.children(recursive=True):
            child.kill()
        (tmp_path / "more.csv").write_bytes(table(row("ACC2002", "MRN6002", "Hepatic cyst.")))
        (inbox / "IM2").write_bytes(dicom("ACC2002", "MRN6002", seed=2))
        radkin.run("ingest", tmp_path / "more.csv")
        eventually(lambda: is_ready(client) and paired() == 2)
        eventually(lambda: client.post("/v1/search", json={"text": "effusion"}).json().get("hits"))

        children = process.children(recursive=True)
        process.terminate()
        assert process.wait(60) == 0
        assert psutil.wait_procs(children, timeout=10)[1] == []

    assert len(json.loads(radkin.run("search", "liver cyst", "--json").stdout)["hits"]) == 1
    assert len(list(inbox.iterdir())) == 4
    assert holding_identifiers(radkin.home, log) == []
    assert "Traceback" not in log.read_text()
