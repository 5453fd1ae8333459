"""Where the API listens, and who may use it."""

from contextlib import suppress
from ipaddress import ip_address
from string import Formatter
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, Field, SecretStr, model_validator

from schemas.settings.base import FullPath, Table

VIEWER_KEYS = ("accession", "study_uid", "patient_id")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def is_private_way(url: str) -> bool:
    """Whether what is sent there is encrypted, or stays on this machine."""
    address = urlsplit(url)
    return address.scheme == "https" or (address.scheme == "http" and is_loopback(address.hostname or ""))


def _provider_url(url: str) -> str:
    if not is_private_way(url):
        raise ValueError("must begin with https://, unless the provider is on this machine")
    return url


def _viewer_template(template: str) -> str:
    fields = [(key, spec, how) for _, key, spec, how in Formatter().parse(template) if key is not None]
    if not urlsplit(template).scheme or not fields or any(k not in VIEWER_KEYS or s or h for k, s, h in fields):
        raise ValueError("must be a URL that holds {accession}, {study_uid} or {patient_id}")
    return template


class Grant(Table):
    """What the members of one of the identity provider's groups get. A person gets the sum of their groups."""

    role: Literal["reader", "admin", "ingest"] | None = None
    departments: tuple[str, ...] = ()
    reidentify: bool = False


class Oidc(Table):
    issuer: Annotated[str, AfterValidator(_provider_url)]
    client_id: str
    groups: dict[str, Grant] = Field(min_length=1)
    audience: str | None = None
    """The `aud` of access tokens that the API takes. Without it, the provider only signs in to the pages."""
    scopes: tuple[str, ...] = ("openid", "profile")
    name_claim: str = "preferred_username"
    groups_claim: str = "groups"
    ca_file: FullPath | None = None


class AccessSettings(BaseModel):
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    public_url: str | None = Field(None, pattern=r"^https?://[^/?#\s]+/?$")
    """Where browsers reach Radkin, if not at `host` and `port`."""
    tls_certificate: FullPath | None = None
    tls_key: FullPath | None = None
    allow_cleartext: bool = False
    """Serve beyond loopback without TLS, as behind a proxy that ends it."""

    requests_per_minute: int = Field(12_000, ge=1)
    session_idle_minutes: float = Field(30, gt=0)
    session_hours: float = Field(12, gt=0, le=24 * 365)
    oidc: Oidc | None = None
    oidc_client_secret: SecretStr | None = None
    viewer_url: Annotated[str, AfterValidator(_viewer_template)] | None = None

    @property
    def local_url(self) -> str:
        """Where this machine reaches the API."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"{'https' if self.tls_certificate else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}"

    @property
    def url(self) -> str:
        return self.public_url.rstrip("/") if self.public_url else self.local_url

    @model_validator(mode="after")
    def _a_key_has_its_certificate(self) -> Self:
        if self.tls_key and not self.tls_certificate:
            raise ValueError("tls_key needs tls_certificate")
        return self
