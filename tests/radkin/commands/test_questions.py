"""`radkin questions`, where no worker runs."""

import json

from typer.testing import CliRunner

from radkin.cli import app
from tests.feed import row
from tests.language_models import serving
from tests.services.worklists.reports import load


def test_asking_reading_sampling_and_exporting(new_site):
    site = new_site(quiet_seconds=0)
    load(site, row(text="A displaced fracture. A node of 14 mm."), row("ACC1002", "MRN5002", "A node of 6 mm."))
    with serving() as model:
        env = {"RADKIN_HOME": str(site.settings.home), "RADKIN_LLM_URL": model.url, "RADKIN_LLM_MODEL": "stand-in"}

        def run(*words):
            return CliRunner().invoke(app, words, env=env, catch_exceptions=False).stdout

        questions = "Is the fracture displaced?", "The short axis? [number]", "Displaced? [yes|no|partly]"
        view = json.loads(run("questions", "ask", "Ribs", *questions, "--department", "chest", "--json"))
    assert (view["state"], [each["kind"] for each in view["questions"]]) == ("done", ["yes_no", "number", "choice"])
    assert "yes 1, no 0, not stated 1" in run("questions", "show", view["id"])
    assert "The short axis? 14 A node of 14 mm." in run("questions", "answers", view["id"])
    assert "done, 2 of 2 reports" in run("questions", "list")
    assert "model_answer_3" in run("questions", "export", view["id"])
    sample = json.loads(run("search", "--answer", f"{view['id']}:2>=10", "--sample", "5", "--json"))
    assert [member["study"]["answers"][0]["value"] for member in sample["members"]] == [14]
