"""The client alone in a new environment, from a git URL and from a wheel, and its notebook on the demo.

Both ways install the same files and ask for the same packages, so one environment serves both. The archive has the
demo's reports of the chest, a slice of each nodule, and no index, since the notebook makes no ranked search.
"""

import os
import re
import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

from ingest.imaging.frames import write_frame
from radkin.demo.feed import _row, instances, past_rows
from radkin.demo.visits import demo_visits
from tests.client.serving import served
from tests.feed import ADMIN
from tests.search_api.callers import token_of
from tests.services.worklists.reports import load

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
SERVER_ONLY = {"radkin", "torch", "transformers", "fastapi", "celery", "pymilvus", "sqlalchemy"}
OF_ORIGIN = {"RECORD", "direct_url.json", "WHEEL"}
"""The files that say how a package was built and where it came from."""


def run(*command, cwd, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=environment | variables, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def environment(tmp_path):
    source, venv = tmp_path / "radkin", tmp_path / "venv"
    shutil.copytree(ROOT / "client", source / "client", ignore=shutil.ignore_patterns("build", "*.egg-info", "__py*"))
    git = "git", "-c", "user.name=Test", "-c", "user.email=test@example.org"
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Add the client"]):
        run(*git, *step, cwd=source)
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, "client", cwd=source)
    run(sys.executable, "-m", "venv", "--without-pip", venv, cwd=tmp_path)

    def pip(*words):
        return run(sys.executable, "-m", "pip", "--python", venv / "bin/python", *words, cwd=tmp_path)

    def install(*wanted):
        pip("install", "--no-compile", "--constraint", ROOT / "constraints.txt", *wanted)
        return {
            path.name: path.read_bytes()
            for path in venv.glob("lib/*/site-packages/radkin_client*/*")
            if path.name not in OF_ORIGIN
        }

    from_git = install("--no-deps", f"git+{source.as_uri()}#subdirectory=client")
    for folder in venv.glob("lib/*/site-packages/radkin_client*"):
        shutil.rmtree(folder)
    assert install(*tmp_path.glob("*.whl"), "matplotlib") == from_git
    assert from_git.keys() >= {"METADATA", *(path.name for path in ROOT.glob("client/radkin_client/*.*"))}
    assert not SERVER_ONLY & {path.name.split("-")[0].lower() for path in venv.glob("lib/*/site-packages/*")}
    return venv


def test_the_client_installs_alone_and_runs_the_notebook(environment, new_site, tmp_path):
    site, visits = new_site(quiet_seconds=0), demo_visits(date.today())
    nodules = [visit for visit in visits if visit.lesion.name == "nodule" and visit.exam.modality == "CT"]
    images = [list(instances(visit))[visit.exam.slices // 2] for visit in nodules]
    reports = [*map(_row, nodules), *(row for row in past_rows(date.today()) if row["body_part"] == "CHEST")]
    load(site, *reports, *(write_frame(image, enforce_file_format=True) for image in images))
    with served(site) as url:
        token = token_of(site, ADMIN)
        variables = {"RADKIN_URL": url, "RADKIN_TOKEN": token, "MPLCONFIGDIR": str(tmp_path), "MPLBACKEND": "agg"}
        script = ROOT / "tests/client/run_notebook.py", ROOT / "client/examples/cohort.ipynb"
        shown = run(environment / "bin/python", "-I", *script, cwd=tmp_path, **variables)
    assert len(list(tmp_path.glob("figure-*.png"))) == 3
    assert int(re.search(r"<Hits: (\d+) studies", shown)[1]) > len(nodules)
    assert "Empty DataFrame" not in shown
    assert not [each for each in (token, *(report["patient_id"] for report in reports)) if each in shown]
