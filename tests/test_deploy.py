import json
import shutil
import subprocess
from pathlib import Path

import pytest

from schemas.settings import load_settings

ROOT = Path(__file__).parents[1]


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not installed")
def test_compose_gives_every_radkin_service_valid_production_settings(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    make_env = [tmp_path / "deploy/make-env", tmp_path]
    assert [subprocess.run(make_env, capture_output=True, check=False).returncode for _ in range(2)] == [0, 1]
    described = subprocess.check_output(["docker-compose", "config", "--format", "json"], cwd=tmp_path)
    services = json.loads(described)["services"]

    assert {name for name, service in services.items() if "ports" in service} == {"api"}
    for name in ("api", "intake", "encode", "beat"):
        for variable, value in {**services[name]["environment"], "RADKIN_CONFIG": ROOT / "deploy/radkin.toml"}.items():
            monkeypatch.setenv(variable, str(value))
        settings = load_settings()
        assert all([settings.database_url, settings.broker_url, settings.milvus_uri, settings.s3_url, settings.secret])
        assert [folder.name for folder in settings.folders] == ["feed"]
