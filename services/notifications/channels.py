"""Sending through a channel of the settings, with Apprise. Its URL, and what its server answers, are never told."""

from typing import TYPE_CHECKING
from urllib.parse import quote

from schemas.errors import Misconfigured, Unavailable
from schemas.settings import Settings
from schemas.settings.notifications import Channel

if TYPE_CHECKING:
    from apprise import Apprise


def named(settings: Settings, name: str) -> Channel:
    for channel in settings.channels:
        if channel.name == name:
            return channel
    raise Misconfigured("radkin.toml has no channel of that name.")


def opened(channel: Channel, to: str | None) -> "Apprise":
    """This only reads the URL, and calls no server."""
    # It takes half a second to load.
    from apprise import Apprise, AppriseAsset

    url = channel.url.get_secret_value()
    url += f"{'&' if '?' in url else '?'}to={quote(to, safe='@')}" if to else ""
    # A redirect turns a POST into a GET, whose success would pass for a delivery.
    asset = AppriseAsset(app_id="Radkin", app_desc="Radkin", async_mode=False, http_redirects=False)
    if not (service := Apprise.instantiate(url, asset=asset)):
        raise Misconfigured("The url of the channel {name} is not one that Apprise can use.", name=channel.name)
    return Apprise(service, asset=asset)


def send(channel: Channel, to: str | None, title: str, body: str) -> None:
    if not opened(channel, to).notify(body, title, body_format="text"):
        raise Unavailable("The channel {name} did not take the message. Radkin keeps trying.", name=channel.name)
