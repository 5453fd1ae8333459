"""Daily notifications, which hold counts and a link."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from schemas.api import Translatable
from schemas.api.search import Request, Text
from schemas.messages import Locale

MAX_TITLE = 100
Topic = Literal["follow_up", "quality", "saved_search"]
MailAddress = Annotated[str, Field(max_length=200, pattern=r"^[A-Za-z0-9_.+'-]+@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+$")]


class NewNotification(Request):
    about: Topic
    account: Text = Field(description="Whose departments are counted. A saved search must be this account's own.")
    channel: Text = Field(description="The name of one of the `[[channels]]` in radkin.toml.")
    to: MailAddress | None = Field(None, description="For a mail channel: the recipient's address.")
    saved_search: Text | None = Field(None, description="Its id.")
    department: Text | None = Field(None, description="For a worklist: only this one of the account's departments.")
    title: str = Field("", max_length=MAX_TITLE, description="The subject. Names and numbers in it are masked.")
    language: Locale = "en"


class Notification(NewNotification):
    id: str
    sent_at: datetime | None = Field(description="When a message was last delivered.")
    waiting: int = Field(description="Messages that are written and not delivered yet.")
    problem: Translatable | None = Field(description="Why the last message could not be written or delivered.")


class ChannelView(BaseModel):
    name: str
    is_mail: bool


class SearchChoice(BaseModel):
    id: str
    account: str
    name: str = Field(description="Without the words that may be names, as in the audit.")


class NotificationChoices(BaseModel):
    channels: list[ChannelView]
    saved_searches: list[SearchChoice]
