"""`radkin listen`, `pull`, `sources` and `doctor`, as an administrator meets them."""

import json
import os
import re
import subprocess
import sys
import tomllib
from datetime import date
from pathlib import Path

import pytest
from pydantic import ValidationError
from typer.testing import CliRunner

from radkin.cli import app
from radkin.doctor import examine
from schemas.settings import Settings
from tests.feed import dicom
from tests.peers import LOCAL, Mllp, certificate, free_port, listener, orthanc, oru


@pytest.fixture
def configure(tmp_path, monkeypatch):
    # The commands set these for the whole process.
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(tmp_path))
    monkeypatch.setattr(os, "umask", lambda _: 0)

    def configured(**settings):
        monkeypatch.setenv("RADKIN_HOME", str(tmp_path / "home"))
        for name, value in settings.items():
            monkeypatch.setenv(f"RADKIN_{name.upper()}", json.dumps(value, default=str))

    return configured


def radkin(*words):
    return subprocess.run([sys.executable, "-m", "radkin", *words], capture_output=True, text=True, timeout=600)


@pytest.mark.long
def test_a_report_sent_to_listen_and_a_study_moved_by_pull_become_one_searchable_study(configure, tmp_path):
    ris = listener("hl7")
    with orthanc(tmp_path) as pacs:
        pacs.load(dicom(), dicom("ACC1002"))
        configure(listeners=[ris])
        with subprocess.Popen([sys.executable, "-m", "radkin", "listen"], stderr=subprocess.PIPE) as process:
            try:
                assert any(b"takes hl7" in line for line in process.stderr)
                with Mllp(ris["port"]) as sender:
                    assert sender.send(oru())["MSA"][1] == "AA"
            finally:
                process.terminate()
        assert process.returncode == 0
        configure(**pacs.settings("dicom"))
        (tmp_path / "wanted.txt").write_text("\ufeffACC1001\r\n\r\n")
        pulled = radkin("pull", "--accessions", tmp_path / "wanted.txt")
        assert (pulled.returncode, pulled.stdout) == (0, "pacs: 1 fetched, 0 failed.\n"), pulled.stderr
        checked = radkin("doctor")
    assert checked.returncode == 0, checked.stdout
    assert all(f"ok      {part}:" in checked.stdout for part in ("ledger", "objects", "index", "models", "source pacs"))
    assert "warning workers" in checked.stdout
    status = json.loads(CliRunner().invoke(app, ["status", "--json"]).stdout)
    assert (status["studies"], status["paired"]) == (1, 1)
    assert "Run done" in CliRunner().invoke(app, ["sources"]).stdout


def test_pull_exits_with_1_and_says_why_when_the_pacs_is_down(configure):
    configure(pulls=[{"name": "pacs", "kind": "dicomweb", "url": f"http://{LOCAL}:{free_port()}"}])
    result = CliRunner().invoke(app, ["pull", "--from", str(date.today())])
    assert result.exit_code == 1
    assert "cannot be reached" in result.stdout


def test_the_doctor_says_what_to_fix_in_each_source(configure, tmp_path):
    configure(
        folders=[{"name": "share", "path": tmp_path / "unmounted"}],
        listeners=[
            listener("hl7", name="stopped"),
            listener("dicom", name="expired", tls=certificate(tmp_path, "old", days=-1)),
            {"name": "web", "kind": "http", "tokens": ["gateway"]},
        ],
        pulls=[
            {
                "name": "pacs",
                "kind": "dicom",
                "host": LOCAL,
                "port": free_port(),
                "ae_title": "A",
                "listener": "expired",
            },
            {"name": "ris", "kind": "sql", "url": "mssql+pyodbc://u:sesame@ris/db", "view": "v", "changed_column": "c"},
        ],
    )
    expected = {
        "inbox": ("ok", "can be read"),
        "share": ("FAULT", "mounted"),
        "stopped": ("warning", "radkin listen"),
        "expired": ("FAULT", "Renew"),
        "web": ("FAULT", "radkin token create gateway --role ingest"),
        "pacs": ("FAULT", "Check the host"),
        "ris": ("FAULT", "install pyodbc"),
    }
    for finding, (grade, advice) in zip(examine(list(expected)), expected.values(), strict=True):
        assert (finding.grade, advice in finding.text) == (grade, True), finding


def test_the_doctor_tells_a_wrong_setting(configure):
    configure(listeners=[{"name": "ris", "kind": "hl7"}])
    result = CliRunner().invoke(app, ["doctor"])
    assert (result.exit_code, "senders" in result.stdout) == (1, True)


@pytest.mark.parametrize(
    "settings",
    [
        {"listeners": [listener("dicom", senders=[])]},
        {"listeners": [listener("dicom", senders=["PACS"])]},
        {"listeners": [listener("hl7", senders=[f"RIS@{LOCAL}"])]},
        {"pulls": [{"name": "pacs", "kind": "dicom", "host": LOCAL, "ae_title": "PACS", "listener": "absent"}]},
        {"pulls": [{"name": "pacs", "kind": "dicomweb", "url": "https://user:password@pacs/"}]},
    ],
)
def test_unsafe_or_unworkable_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        Settings(**settings)


def test_the_examples_in_the_manual_are_sound_settings():
    manual = (Path(__file__).parents[2] / "docs/admin/sources.md").read_text()
    examples = "".join(re.findall(r"```toml\n(.*?)```", manual, re.DOTALL))
    settings = Settings(**tomllib.loads(re.sub(r"\{ file = .*?\}", '"secret"', examples)))
    assert {pull.kind for pull in settings.pulls} == {"dicomweb", "dicom", "s3", "sql"}
