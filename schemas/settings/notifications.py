"""Where notifications may go. These are settings, so that only the server's operator can open a way out."""

from typing import Self

from pydantic import Field, model_validator

from schemas.settings.base import Described, Table
from schemas.settings.secret_files import Secret


class Channel(Table):
    name: str = Field(pattern=r"^[\w.-]{1,48}$")
    """What administrators choose it by: up to 48 letters, digits, dots, dashes and underscores."""
    url: Secret
    """An Apprise URL, such as `mailtos://user:password@mail.example.org?from=radkin@example.org`."""

    @property
    def is_mail(self) -> bool:
        return self.url.get_secret_value().lower().startswith(("mailto://", "mailtos://"))


class NotificationSettings(Described):
    channels: tuple[Channel, ...] = ()
    """The mail servers and webhooks that notifications can be sent through."""

    @model_validator(mode="after")
    def _channels_have_their_own_names(self) -> Self:
        if len({channel.name for channel in self.channels}) < len(self.channels):
            raise ValueError("two channels have the same name")
        return self
