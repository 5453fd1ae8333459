"""The client alone in a new environment, from a git URL and from a wheel, and its notebook on the demo.

Both ways install the same files, so one environment serves both and the notebook runs once. The archive has all of the
demo's reports, but images only of the studies with a nodule, and no index, since the notebook makes no ranked search.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ingest.imaging.frames import write_frame
from radkin.demo.feed import _row, instances
from radkin.demo.visits import demo_visits
from tests.client.serving import served
from tests.feed import ADMIN
from tests.search_api.callers import token_of
from tests.services.worklists.reports import load

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
SERVER_ONLY = {"radkin", "torch", "transformers", "fastapi", "celery", "pymilvus", "sqlalchemy"}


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
        return {path.name: path.read_bytes() for path in venv.glob("lib/*/site-packages/radkin_client/*.*")}

    from_git = install(f"git+{source.as_uri()}#subdirectory=client")
    run(venv / "bin/python", "-c", "import radkin_client", cwd=tmp_path)
    pip("uninstall", "--yes", "radkin-client")
    (wheel,) = tmp_path.glob("*.whl")
    assert install(f"{wheel}[notebook]", "nbclient") == from_git
    assert from_git.keys() == {path.name for path in ROOT.glob("client/radkin_client/*.*")}
    assert not SERVER_ONLY & {path.name.split("-")[0].lower() for path in venv.glob("lib/*/site-packages/*")}
    return venv


def test_the_client_installs_alone_and_runs_the_notebook(environment, new_site, tmp_path):
    site, visits = new_site(quiet_seconds=0), demo_visits()
    nodules = [visit for visit in visits if visit.lesion.name == "nodule" and visit.exam.modality == "CT"]
    images = [list(instances(visit))[visit.exam.slices // 2] for visit in nodules]
    load(site, *map(_row, visits), *(write_frame(image, enforce_file_format=True) for image in images))
    notebook = Path(shutil.copy(ROOT / "client/examples/cohort.ipynb", tmp_path))
    with served(site) as url:
        token = token_of(site, ADMIN)
        variables = {"RADKIN_URL": url, "RADKIN_TOKEN": token, "HOME": str(tmp_path)}
        run(environment / "bin/jupyter-execute", "--inplace", notebook, cwd=tmp_path, **variables)

    text = notebook.read_text()
    outputs = [output for cell in json.loads(text)["cells"] for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", ()) for output in outputs) == 3
    assert f"<Hits: {len(nodules)} studies of {len({visit.patient for visit in nodules})} patients>" in text
    assert not [each for each in ("Warning", token, *(visit.patient.id for visit in visits)) if each in text]
