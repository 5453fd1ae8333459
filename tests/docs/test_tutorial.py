"""Follows docs/tutorial.md against a real Orthanc: each `sh` block is run, and must print the `text` block after it.

Two things differ from what a reader does. The ports are free ones. And nothing is installed: `.venv` leads to the
Python that runs the tests, and `make demo` is replaced by the command that it ends in.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from tests.peers import program
from tests.platform import eventually, free_port

pytestmark = pytest.mark.long

ROOT = Path(__file__).parents[2]
PORTS = API_PORT, *_ = ("8000", "11112", "2575", "8043", "4243")
DEMO = 'RADKIN_HOME="$PWD/.demo" .venv/bin/radkin up --demo'
STEP = re.compile(r"^```sh\n(.*?)\n```\n(?:\n```text\n(.*?)\n```\n)?", re.DOTALL | re.MULTILINE)
# The pseudonyms and the date shift follow from a secret that each new home makes up.
VARYING = re.compile(r"\b[SP]-[A-Z2-7]{16}\b|\b\d{4}-\d\d-\d\d\b")


def shows(output, promised):
    """Whether the output is the promised one, line by line. A promised line of `...` stands for any number of lines."""

    def lines(text):
        return [VARYING.sub("?", line).rstrip() for line in text.splitlines()]

    pattern = "".join(r"(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in lines(promised))
    return re.fullmatch(pattern, "".join(f"{line}\n" for line in lines(output)))


class Terminal:
    """A shell that keeps its folder and variables from one step to the next, and ends at a command that fails."""

    def __init__(self, shell, log):
        self.shell, self.log = shell, log

    def type(self, commands):
        self.log.write_bytes(b"")
        self.shell.stdin.write(f"{commands}\n")
        self.shell.stdin.flush()

    def output(self):
        text = self.log.read_text()
        assert self.shell.poll() is None, text
        return text

    def run(self, commands):
        self.type(f"{commands}\necho -n '<done>'")
        eventually(lambda: self.output().endswith("<done>"), 600)
        return self.output().removesuffix("<done>")


@contextmanager
def terminal(checkout, environment, name):
    """Leaving it is like pressing Ctrl-C: all that it started is interrupted."""
    log = checkout / f"{name}.log"
    with (
        log.open("ab") as output,
        subprocess.Popen(
            ["env", "--default-signal=INT", "bash", "-e", "-o", "pipefail"],
            cwd=checkout,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            text=True,
            start_new_session=True,
        ) as shell,
    ):
        try:
            yield Terminal(shell, log)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGINT)


@pytest.fixture
def checkout(tmp_path):
    program("Orthanc")
    scripts = tmp_path / ".venv/bin"
    scripts.mkdir(parents=True)
    (scripts / "activate").write_text(f"PATH={shlex.quote(str(scripts))}:$PATH\n")
    for name, arguments in {"python": "", "radkin": "-m radkin"}.items():
        (scripts / name).write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {arguments} "$@"\n')
        (scripts / name).chmod(0o755)
    return tmp_path


def free_ports():
    ports = set()
    while len(ports) < len(PORTS):
        ports.add(str(free_port()))
    return dict(zip(PORTS, ports, strict=True))


def test_each_step_prints_what_the_tutorial_promises(checkout):
    ports, tutorial = free_ports(), (ROOT / "docs/tutorial.md").read_text()
    tutorial = re.sub(rf"\b({'|'.join(PORTS)})\b", lambda port: ports[port[0]], tutorial)
    steps = STEP.findall(tutorial.replace("/srv/radkin", str(checkout)))
    assert 2 * (len(steps) + sum(bool(promised) for _, promised in steps)) == tutorial.count("```") > 0
    assert "radkin up --demo" in (ROOT / "Makefile").read_text()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RADKIN_")}
    environment |= {"RADKIN_PORT": ports[API_PORT], "PYTHONPATH": str(ROOT), "no_proxy": "127.0.0.1", "COLUMNS": "120"}

    with ExitStack() as first, terminal(checkout, environment, "second") as second:
        for commands, promised in steps:
            if commands == "make demo" or commands.endswith("radkin up"):
                first.close()
                server = first.enter_context(terminal(checkout, environment, "first"))
                server.type(commands.replace("make demo", DEMO))
                wait_for(server.output, promised)
            elif commands == "radkin status":
                wait_for(lambda: second.run("radkin status"), promised)
            else:
                output = second.run(commands)
                assert not promised or shows(output, promised), f"{commands}\n\nprinted:\n\n{output}"


def wait_for(output, promised):
    """Where the tutorial tells its reader to wait, or to repeat a command."""
    try:
        eventually(lambda: shows(output(), promised), 600)
    except AssertionError as error:
        error.add_note(f"Promised:\n{promised}\n\nPrinted:\n{output()}")
        raise
