"""Sources on the network: listeners that others send to, and pulls that Radkin asks."""

from datetime import date, time
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, SecretStr, model_validator

from schemas.settings.base import FullPath, Source, Table
from schemas.settings.secret_files import Secret

Port = Annotated[int, Field(ge=1, le=65535)]
AeTitle = Annotated[str, Field(pattern=r"^[!-\[\]-~]([ -\[\]-~]{0,14}[!-\[\]-~])?$")]


def split_sender(sender: str) -> tuple[str, IPv4Network | IPv6Network]:
    """The AE title, which may be empty, and the addresses."""
    title, _, network = sender.rpartition("@")
    try:
        return title, ip_network(network, strict=False)
    except ValueError:
        raise ValueError("a sender is an address or a network, such as 10.1.2.3 or PACS@10.1.2.0/24") from None


def _sound_sender(sender: str) -> str:
    split_sender(sender)
    return sender


class ServerTls(Table):
    certificate: FullPath
    key: FullPath
    authority: FullPath | None = None
    """If given, a sender must show a certificate that this one signed."""


class ClientTls(Table):
    authority: FullPath | None = None
    """Trusted in place of the system's authorities."""
    certificate: FullPath | None = None
    key: FullPath | None = None


class SocketListener(Source):
    host: str = "0.0.0.0"
    port: Port
    senders: tuple[Annotated[str, AfterValidator(_sound_sender)], ...] = Field(min_length=1)
    tls: ServerTls | None = None
    timeout_seconds: float = Field(60, gt=0)


class DicomListener(SocketListener):
    kind: Literal["dicom"]
    port: Port = 11112
    ae_title: AeTitle = "RADKIN"


class Hl7Listener(SocketListener):
    kind: Literal["hl7"]
    port: Port = 2575

    @model_validator(mode="after")
    def _no_titles(self) -> Self:
        if any("@" in sender for sender in self.senders):
            raise ValueError("an HL7 sender is known by its address alone")
        return self


class HttpListener(Source):
    """STOW-RS and FHIR, on the API's port."""

    kind: Literal["http"]
    tokens: tuple[str, ...] = ()
    """The names of the ingest tokens that send as this source. None stands for any."""


class Pull(Source):
    since: date | None = None
    overlap_days: int = Field(3, ge=1, le=3650)
    window: tuple[time, time] | None = None
    per_minute: float | None = Field(None, gt=0)
    timeout_seconds: float = Field(120, gt=0)


class PacsPull(Pull):
    page: int = Field(100, ge=2)
    """An answer with this many studies may have been cut short."""
    tls: ClientTls | None = None


class DicomWebPull(PacsPull):
    kind: Literal["dicomweb"]
    url: str = Field(pattern=r"^https?://[^/@?#\s]+(/[^?#\s]*)?$")
    username: str = ""
    password: Secret = SecretStr("")
    token: Secret = SecretStr("")


class DicomPull(PacsPull):
    kind: Literal["dicom"]
    host: str
    port: Port = 104
    ae_title: AeTitle
    listener: str
    """The DICOM listener that the PACS moves studies to."""


class BucketPull(Pull):
    kind: Literal["s3"]
    url: str = Field(pattern=r"^https?://[^/@]+/[a-z0-9][a-z0-9.-]+(/.*)?$")
    access_key: str = ""
    secret_key: Secret = SecretStr("")
    tls: ClientTls | None = None


class ViewPull(Pull):
    kind: Literal["sql"]
    url: Secret
    view: str
    changed_column: str
    """When a row was written or last changed."""


AnyListener = DicomListener | Hl7Listener | HttpListener
AnyPull = DicomWebPull | DicomPull | BucketPull | ViewPull


class NetworkSettings(BaseModel):
    listeners: tuple[Annotated[AnyListener, Field(discriminator="kind")], ...] = ()
    pulls: tuple[Annotated[AnyPull, Field(discriminator="kind")], ...] = ()

    @property
    def socket_listeners(self) -> tuple[DicomListener | Hl7Listener, ...]:
        return tuple(listener for listener in self.listeners if not isinstance(listener, HttpListener))

    def destination(self, pull: DicomPull) -> DicomListener:
        for listener in self.listeners:
            if listener.name == pull.listener and isinstance(listener, DicomListener):
                return listener
        raise ValueError(f"the listener of pull '{pull.name}' must be the name of a listener of kind dicom")

    @model_validator(mode="after")
    def _moves_have_a_destination(self) -> Self:
        for pull in self.pulls:
            if isinstance(pull, DicomPull):
                self.destination(pull)
        return self
