"""A site's settings: `RADKIN_*` variables first, then `radkin.toml`, then the defaults."""

import os
import tomllib
from datetime import time
from pathlib import Path
from typing import Any, Self

from pydantic import Field, SecretStr, ValidationError, model_validator
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
    TomlConfigSettingsSource,
)

from schemas.errors import Misconfigured
from schemas.settings.access import AccessSettings
from schemas.settings.base import Folder, FullPath, Source
from schemas.settings.keeping import KeepingSettings
from schemas.settings.network import NetworkSettings
from schemas.settings.secret_files import from_secret_files

__all__ = ["DEFAULT_HOME", "INBOX", "Folder", "Settings", "Source", "load_settings"]

DEFAULT_HOME = Path("~/.radkin")
INBOX = "inbox"


class Settings(BaseSettings, AccessSettings, KeepingSettings, NetworkSettings):
    model_config = SettingsConfigDict(env_prefix="RADKIN_", env_ignore_empty=True, frozen=True)

    home: FullPath = DEFAULT_HOME
    secret: SecretStr | None = None
    secret_file: FullPath | None = None

    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    milvus_uri: str | None = Field(None, pattern=r"^https?://[^/@]+(/\w*)?$")
    milvus_token: SecretStr = SecretStr("")
    milvus_ca_file: FullPath | None = None
    milvus_server_name: str = ""
    s3_url: str | None = Field(None, pattern=r"^https?://[^/]+/[a-z0-9][a-z0-9.-]+/?$")
    s3_access_key: str = ""
    s3_secret_key: SecretStr = SecretStr("")

    metrics_port: int | None = Field(None, ge=1, le=65535)
    search_seconds: float = Field(10, gt=0)
    concurrent_searches: int = Field(6, ge=1, le=256)
    queued_searches: int = Field(64, ge=0)
    queue_seconds: float = Field(20, gt=0)
    max_upload_bytes: int = Field(256 * 2**20, gt=0)

    folders: tuple[Folder, ...] = ()
    poll_seconds: float = Field(0.5, gt=0)
    settle_seconds: float = Field(2, ge=0)
    sweep_at: time = time(2, 0)
    quiet_seconds: float = Field(60, ge=0)
    lease_seconds: float = Field(30, ge=1)
    unpaired_days: float = Field(7, ge=0)
    # AES-GCM seals less than 2 GiB in one piece.
    max_file_bytes: int = Field(2**30, gt=0, lt=2**31 - 64)

    departments: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """A department's name, and its other spellings."""
    issuers: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """An issuer of patient ids or accession numbers, and its other spellings."""
    max_shift_days: int = Field(30, ge=1, le=3650)
    key_images: int = Field(12, ge=1, le=64)
    lexicons: tuple[FullPath, ...] = ()
    model: str = "default"
    """The preset of the first index version."""
    device: str = "auto"

    @property
    def secret_path(self) -> Path:
        return self.secret_file or self.home / "site.secret"

    @property
    def all_folders(self) -> tuple[Folder, ...]:
        """The configured folders, and the inbox unless one of them takes its name."""
        if any(folder.name == INBOX for folder in self.folders):
            return self.folders
        return (Folder(name=INBOX, path=self.home / INBOX), *self.folders)

    @property
    def all_sources(self) -> tuple[Source, ...]:
        return (*self.all_folders, *self.listeners, *self.pulls)

    @model_validator(mode="after")
    def _sources_have_their_own_names(self) -> Self:
        if len({source.name for source in self.all_sources}) < len(self.all_sources):
            raise ValueError("two sources have the same name")
        return self

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        *_: Any,
        **__: Any,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        secret_files = InitSettingsSource(settings_cls, from_secret_files(settings_cls))
        return init_settings, env_settings, secret_files, TomlConfigSettingsSource(settings_cls, settings_files())


def settings_files() -> list[Path]:
    """Where `radkin.toml` is looked for. A later file overrides an earlier one."""
    if named := os.environ.get("RADKIN_CONFIG"):
        if not Path(named).is_file():
            raise Misconfigured(f"RADKIN_CONFIG names {named}, which is not a file.")
        return [Path(named)]
    home = Path(os.environ.get("RADKIN_HOME") or DEFAULT_HOME).expanduser()
    return [Path("radkin.toml"), home / "radkin.toml"]


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise Misconfigured(f"A setting is wrong. {faults.lstrip(': ')}.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise Misconfigured(f"radkin.toml is not valid TOML in UTF-8: {error}.") from None
    except SettingsError as error:
        raise Misconfigured(f"A RADKIN_* variable that holds a list or table must be JSON: {error}.") from None
