import pytest

from schemas.errors import Misconfigured
from schemas.settings import Settings, load_settings


@pytest.mark.parametrize("name", ["database_url", "broker_url", "milvus_token", "s3_secret_key", "oidc_client_secret"])
def test_a_secret_setting_comes_from_a_file(name, tmp_path, monkeypatch):
    (tmp_path / "secret").write_text("from a file\n")
    monkeypatch.setenv(f"RADKIN_{name.upper()}_FILE", str(tmp_path / "secret"))
    settings = load_settings()
    assert getattr(settings, name).get_secret_value() == "from a file"
    assert "from a file" not in repr(settings)


def test_a_missing_file_and_two_values_stop_the_start(tmp_path, monkeypatch):
    monkeypatch.setenv("RADKIN_BROKER_URL_FILE", str(tmp_path / "missing"))
    with pytest.raises(Misconfigured, match="RADKIN_BROKER_URL_FILE names"):
        load_settings()
    monkeypatch.setenv("RADKIN_BROKER_URL", "redis://localhost")
    with pytest.raises(Misconfigured, match="not both"):
        load_settings()


def test_a_secret_within_a_table_comes_from_a_file(tmp_path):
    (tmp_path / "secret").write_text("from a file\n")
    pull = {"kind": "dicomweb", "name": "pacs", "url": "https://pacs.example", "token": "as given"}
    (read,) = Settings(pulls=[pull | {"password": {"file": str(tmp_path / "secret")}}]).pulls
    assert (read.password.get_secret_value(), read.token.get_secret_value()) == ("from a file", "as given")
    with pytest.raises(Misconfigured, match="not a readable"):
        Settings(pulls=[pull | {"password": {"file": str(tmp_path / "missing")}}])
