import json
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

import httpx
import pytest
import yaml

from encoders.presets import preset
from encoders.towers.weights import model_folder
from ingest.deid.text.en.ner import TAGGER
from schemas.settings import load_settings
from tests.feed import dicom
from tests.platform import Radkin, eventually, free_port, is_ready
from tests.sites import production_stores

ROOT = Path(__file__).parents[1]
LASTING = ("api", "intake", "encode", "listeners", "beat")
OPTIONAL = {
    "HF_TOKEN": "a" * 40,
    "HF_ENDPOINT": "https://mirror.example",
    "RADKIN_OIDC_CLIENT_SECRET": "b" * 40,
    "FORWARDED_ALLOW_IPS": "172.18.0.1",
}


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not installed")
    folder = tmp_path_factory.mktemp("compose")
    shutil.copytree(ROOT / "deploy", folder / "deploy")
    shutil.copy(ROOT / "docker-compose.yml", folder)
    describe = ["docker-compose", "--profile", "*", "config", "--format", "json"]
    assert b"make-env" in subprocess.run(describe, cwd=folder, capture_output=True, check=False).stderr
    make_env = [folder / "deploy/make-env", folder]
    assert [subprocess.run(make_env, capture_output=True, check=False).returncode for _ in range(2)] == [0, 1]
    with (folder / ".env").open("a") as variables:
        variables.writelines(f"{name}={value}\n" for name, value in OPTIONAL.items())
    outside = {name: value for name, value in os.environ.items() if name not in OPTIONAL}
    return json.loads(subprocess.check_output(describe, cwd=folder, env=outside))["services"]


def test_compose_is_pinned_checked_and_closed(services):
    def those(condition):
        return {name for name, service in services.items() if condition(service)}

    own = those(lambda service: "build" in service)
    assert those(lambda service: "ports" in service) == {"api", "listeners", "grafana"}
    assert those(lambda service: "profiles" in service) == {"listeners", "encode-gpu"}
    assert those(lambda service: "user" not in service) - own == {"own-volumes"}
    assert not those(lambda service: re.match("0|root", service.get("user", "")) or service["cap_drop"] != ["ALL"])
    assert not those(lambda service: "healthcheck" not in service and service["restart"] != "no")
    assert not those(lambda service: not re.search(r":\D*\d+[.-]\d+", service["image"]))
    for service in services.values():
        for name, value in service.get("environment", {}).items():
            assert not re.search("PASSWORD|SECRET|TOKEN", name) or re.search("[0-9a-f]{40}$", value), name
        assert all(Path(each["source"]).exists() for each in service.get("volumes", []) if each["type"] == "bind")


def test_optional_variables_reach_the_services_that_need_them(services):
    assert OPTIONAL.items() <= services["api"]["environment"].items()
    for name in ("migrate", "intake", "encode", "encode-gpu"):
        assert services[name]["environment"]["HF_TOKEN"] == OPTIONAL["HF_TOKEN"]
        assert "RADKIN_OIDC_CLIENT_SECRET" not in services[name]["environment"]


def test_milvus_matches_its_client_and_is_kept_from_services_that_do_not_use_it(services):
    milvus = services["milvus"]
    assert milvus["image"].partition(":v")[2].split(".")[:2] == version("pymilvus").split(".")[:2]
    neighbours = {name for name, each in services.items() if each.get("networks", {}).keys() & milvus["networks"]}
    assert neighbours == {"milvus", "etcd", "minio", "api", "encode", "encode-gpu"}
    assert milvus["environment"]["COMMON_SECURITY_ADMINAUTHENABLED"] == "true"


def test_a_site_that_moves_keeps_its_secret(tmp_path):
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    (tmp_path / "site.secret").write_text("its-own_secret\n")
    make_env = ["deploy/make-env", "."]
    assert subprocess.run([*make_env, "missing"], cwd=tmp_path, capture_output=True, check=False).returncode == 2
    subprocess.run([*make_env, "site.secret"], cwd=tmp_path, capture_output=True, check=True)
    assert "RADKIN_SECRET='its-own_secret'" in (tmp_path / ".env").read_text().splitlines()


def test_prometheus_is_told_of_every_service_that_has_metrics(services):
    (job,) = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())["scrape_configs"]
    (found,) = job["dns_sd_configs"]
    ports = {name: service.get("environment", {}).get("RADKIN_METRICS_PORT") for name, service in services.items()}
    scraped = {name.rstrip("."): str(found["port"]) for name in found["names"]}
    assert {name: port for name, port in ports.items() if port} == scraped


def test_compose_gives_every_radkin_service_valid_production_settings(services, monkeypatch):
    milvus_password = services["milvus"]["environment"]["COMMON_SECURITY_DEFAULTROOTPASSWORD"]
    for name in (*LASTING, "migrate", "encode-gpu"):
        for variable, value in {**services[name]["environment"], "RADKIN_CONFIG": ROOT / "deploy/radkin.toml"}.items():
            monkeypatch.setenv(variable, str(value))
        settings = load_settings()
        assert all([settings.database_url, settings.broker_url, settings.milvus_uri, settings.s3_url, settings.secret])
        assert settings.milvus_token.get_secret_value() == f"root:{milvus_password}"
        assert [folder.name for folder in settings.folders] == ["feed"]


@pytest.mark.long
def test_the_services_work_together_as_plain_processes(services, tmp_path):
    """Only the addresses differ from the file, and Milvus Lite stands in for Milvus."""
    (feed := tmp_path / "feed").mkdir()
    (feed / "IM0001").write_bytes(dicom())
    ports = {name: free_port() for name in (*LASTING, "11112", "2575")}
    config = re.sub(r"^# (?=\[|\w+ =)", "", (ROOT / "deploy/radkin.toml").read_text(), flags=re.MULTILINE)
    config = re.sub(r"port = (\d+)", lambda port: f'host = "127.0.0.1"\nport = {ports[port[1]]}', config)
    (tmp_path / "radkin.toml").write_text(config.replace('"/feed"', f'"{feed}"'))

    with production_stores() as stores, ExitStack() as running:
        here = stores | {"config": tmp_path / "radkin.toml", "host": "127.0.0.1", "milvus_uri": "", "quiet_seconds": 0}

        def radkin(name):
            variables = {key: value for key, value in services[name]["environment"].items() if key not in OPTIONAL}
            given = {key.removeprefix("RADKIN_").lower(): value for key, value in variables.items()}
            port = {"metrics_port" if "metrics_port" in given else "port": ports.get(name, "")}
            return Radkin(tmp_path / "home", given | here | port)

        radkin("migrate").run(*services["migrate"]["command"])
        processes = []
        for name in LASTING:
            command = [sys.executable, "-m", "radkin", *services[name]["command"]]
            processes.append(running.enter_context(subprocess.Popen(command, env=radkin(name).environment)))
        for process in processes:
            running.callback(process.terminate)
        api = running.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{ports['api']}", trust_env=False))
        api.timeout = 60

        def searchable():
            assert [process.poll() for process in processes] == [None] * len(LASTING)
            return is_ready(api) and 'radkin_studies{holds="images_only"} 1.0' in api.get("/metrics").text

        eventually(searchable)
        for name in ("intake", "encode", "listeners"):
            assert "radkin_index_losses_total" in api.get(f"http://127.0.0.1:{ports[name]}/metrics").text
        _, is_beating = services["beat"]["healthcheck"]["test"]
        subprocess.run(["sh", "-c", is_beating.replace("$$", "$")], env=radkin("beat").environment, check=True)
        socket.create_connection(("127.0.0.1", ports["2575"])).close()


@pytest.mark.long
def test_the_bundle_gives_a_site_with_no_internet_its_towers(tmp_path):
    command = [sys.executable, "-m", "radkin", "bundle-models", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as bundling:
        subprocess.run(["tar", "-xf", "-", "-C", tmp_path], stdin=bundling.stdout, check=True)
    assert bundling.returncode == 0

    offline = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    offline |= {"XDG_CACHE_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    find = (
        "from dataclasses import replace; from encoders.presets import preset; "
        "from encoders.towers.weights import model_folder as f; from ingest.deid.text.en.ner import TAGGER; "
        "print(f(preset().text), f(replace(preset().image, revision='')), f(TAGGER))"
    )
    found = subprocess.check_output([sys.executable, "-c", find], env=offline, text=True).split()
    for copy, tower in zip(map(Path, found), (preset().text, preset().image, TAGGER), strict=True):
        sizes = [{file.name: file.stat().st_size for file in each.iterdir()} for each in (copy, model_folder(tower))]
        assert copy.is_relative_to(tmp_path)
        assert sizes[0] == sizes[1]
    shutil.rmtree(tmp_path / "huggingface")
