"""The commands, without `radkin up`."""

import json
import subprocess
import sys

import pytest

from tests.feed import dicom, row, table
from tests.platform import Radkin


@pytest.fixture
def radkin(tmp_path):
    return Radkin(tmp_path / "home", {})


@pytest.mark.long
def test_ingest_tells_what_became_of_each_file_and_search_finds_it(radkin, tmp_path):
    feed = tmp_path / "Quorvex_MRN5001"
    feed.mkdir()
    (feed / "scan").write_bytes(dicom())
    (feed / "viewer.exe").write_bytes(b"MZ\x90\0" + bytes(5000))
    (feed / "export.csv").write_bytes(table(row(department=""), row(accession="")))
    first = radkin.run("ingest", feed, "--department", "Chest", expect=1)
    assert "1 skipped, 1 quarantined" in first.stdout
    assert "Quorvex" not in first.stdout + first.stderr
    status = json.loads(radkin.run("status", "--json").stdout)
    assert (status["paired"], status["pending"], status["quarantined"], status["skipped"]) == (1, 0, 1, 1)
    assert radkin.home.stat().st_mode & 0o777 == 0o700

    radkin.run("ingest", feed, expect=1)
    assert json.loads(radkin.run("status", "--json").stdout) == status
    found = radkin.run("search", "effusion", "--image", feed / "scan", "--department", "chest")
    assert "Small left pleural effusion." in found.stdout

    (entry,) = json.loads(radkin.run("review", "--json").stdout)["quarantine"]
    assert "export.csv" in radkin.run("review", "origin", entry["id"]).stdout
    assert "1 studies and 1 quarantined" in radkin.run("erase", "MRN5001", "--yes").stdout
    assert json.loads(radkin.run("status", "--json").stdout)["studies"] == 0


def test_mistakes_get_a_sentence(radkin, tmp_path):
    assert "does not exist" in radkin.run("ingest", tmp_path / "nowhere", expect=2).stderr
    assert "--sex: It must be one of these" in radkin.run("search", "nodule", "--sex", "x", expect=2).stderr
    radkin.settings["quiet_seconds"] = "soon"
    assert "quiet_seconds" in radkin.run("status", expect=2).stderr


def test_status_loads_no_model_and_no_index(radkin):
    command = [sys.executable, "-X", "importtime", "-m", "radkin", "status"]
    imports = subprocess.run(command, env=radkin.environment, capture_output=True, text=True, check=True).stderr
    assert not {"torch", "onnxruntime", "pymilvus"} & {line.rpartition("|")[2].strip() for line in imports.splitlines()}
