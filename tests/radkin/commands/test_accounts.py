import io
import json
import os
import sys

import pytest
from typer.testing import CliRunner

from radkin.cli import app
from radkin.commands.departments import is_attended
from schemas.errors import BadQuery
from services.access import tokens
from tests.feed import ADMIN
from tests.search_api.callers import NO_STUDY


@pytest.fixture
def site(new_site):
    return new_site(departments={"chest": []})


@pytest.fixture
def radkin(site, monkeypatch):
    for module in ("tokens", "accounts", "review"):
        monkeypatch.setattr(f"radkin.commands.{module}.open_context", lambda **_: type(site)(site.settings))
    return lambda line, typed=None: CliRunner().invoke(app, line, typed, catch_exceptions=False)


def test_a_script_gets_a_token_ahead_of_the_studies_but_not_for_a_slip(site, radkin):
    made = radkin("token create rui --role reader --department neuro")
    assert tokens.find(site, made.stdout.removesuffix("\n")).departments == ("neuro",)
    assert "no department “neuro” yet" in made.stderr
    for department, said in (("chets", "Did you mean “chest”"), ("' '", "blank"), ("'' --new-department", "blank")):
        with pytest.raises(BadQuery, match=said):
            radkin(f"token create bo --role reader --department {department}")
    assert radkin("token create bo --role reader --department chets --new-department").stdout.startswith("rk_")
    with pytest.raises(BadQuery, match="add --new-department"):
        radkin(f"review assign {NO_STUDY} spine")


def test_a_script_that_captures_the_token_at_a_terminal_is_not_asked(monkeypatch):
    ours, theirs = os.openpty()
    with os.fdopen(ours), os.fdopen(theirs) as terminal, monkeypatch.context() as patch:
        for name in ("stdin", "stdout", "stderr"):
            patch.setattr(sys, name, terminal)
        at_a_terminal = is_attended()
        patch.setattr(sys, "stdout", io.StringIO())
        assert (at_a_terminal, is_attended()) == (True, False)


def test_a_terminal_is_asked(site, radkin, monkeypatch):
    for module in ("departments", "tokens"):
        monkeypatch.setattr(f"radkin.commands.{module}.is_attended", lambda: True)
    for departments in ("--department neuro", ""):
        assert radkin(f"token create rui --role reader {departments}", "n\n").exit_code == 1
    assert tokens.list_tokens(site, ADMIN) == []
    assert radkin("token create rui --role reader --department neuro", "y\n").exit_code == 0


def test_a_namesake_is_told_of_and_can_be_merged(site, radkin):
    assert radkin("token create ada --role admin").stderr == ""
    assert radkin("token revoke ada").stdout == "Revoked: 1, of ada.\n"
    made = radkin("token create ada --role admin")
    assert "ada (account ada#2): admin" in radkin("token list").stdout
    assert radkin(made.stderr.split("`")[1].removeprefix("radkin ")).exit_code == 0
    assert tokens.find(site, made.stdout.strip()).account == "ada"
    radkin("token revoke ada")
    assert radkin("token link ada --role admin --account ada").stderr == ""
    account = json.loads(radkin("account list --json").stdout)
    assert (account["id"], len(account["tokens"])) == ("ada", 1)
