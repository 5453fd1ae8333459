"""Radkin as its users run it: the `radkin` command, and `radkin up` with its HTTP API."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil


def eventually(probe, seconds=180):
    """The first true result. The limit only keeps a fault from hanging the tests."""
    give_up_at = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < give_up_at, "It never happened."
        time.sleep(0.1)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@dataclass
class Radkin:
    home: Path
    settings: dict

    @property
    def environment(self):
        named = {f"RADKIN_{name.upper()}": str(value) for name, value in {"home": self.home, **self.settings}.items()}
        return {**os.environ, **named}

    def run(self, *words, expect=0, seconds=3600):
        command = [sys.executable, "-m", "radkin", *map(str, words)]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=seconds)
        assert done.returncode == expect, done.stdout + done.stderr
        return done

    @contextmanager
    def up(self, log):
        """The supervisor's process, and an admin's client, once the platform is ready."""
        port, token = free_port(), self.run("token", "create", "admin", "--role", "admin").stdout.strip()
        command = [sys.executable, "-m", "radkin", "up", "--port", str(port)]
        client = httpx.Client(
            base_url=f"http://127.0.0.1:{port}",
            headers={"Authorization": f"Bearer {token}"},
            timeout=30,
            trust_env=False,
        )
        with log.open("ab") as output, client:
            process = psutil.Popen(command, env=self.environment, stdout=output, stderr=output)
            try:
                eventually(lambda: process.poll() is not None or is_ready(client))
                assert process.poll() is None, log.read_text()
                yield process, client
            finally:
                if process.poll() is None:
                    process.terminate()
                    process.wait(60)


def is_ready(client):
    try:
        return client.get("/readyz").is_success
    except httpx.TransportError:
        return False
