"""Who is asking, what they hold, and what the audit says of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from schemas.api import Translatable
from schemas.api.search import Request, Text
from schemas.errors import RadkinError

TOKEN_DAYS = 90
MAX_TOKEN_DAYS = 3650
MIN_REASON, MAX_REASON = 3, 500


class Role(StrEnum):
    READER = "reader"
    ADMIN = "admin"
    INGEST = "ingest"
    """Sends feeds, and reads nothing."""


@dataclass(frozen=True)
class Caller:
    name: str
    role: Role
    departments: tuple[str, ...] = ()
    """Those granted to a reader. An admin sees every department."""
    reidentify: bool = False
    """A right of its own, which no role brings with it."""
    credential: str = field(default="", compare=False)
    """The token's id or the identity provider's subject, for the audit: a name alone can be given twice."""
    account_id: str = field(default="", compare=False)
    """Empty for those who come with neither token nor sign-in, such as the command line. Read `account`."""

    @property
    def account(self) -> str:
        """Who owns what this caller stores. Unlike a name, it is one person's alone."""
        return self.account_id or self.name


class SignInFailed(RadkinError):
    """A token, a link or an identity provider's answer does not let anyone in: answer 401."""


class Account(BaseModel):
    id: str = Field(description="The name that it was opened with. A later namesake gets `name#2`.")
    created_at: datetime
    tokens: list[str] = Field(description="The ids of those that can still be used.")
    oidc: bool = Field(description="Whether its holder comes from the identity provider.")


class TokenInfo(BaseModel):
    id: str
    name: str
    account: str
    role: Role
    departments: tuple[str, ...]
    reidentify: bool
    created_at: datetime
    expires_at: datetime
    state: Literal["active", "unused link", "expired", "revoked"]

    @property
    def is_usable(self) -> bool:
        return self.state in ("active", "unused link")

    @property
    def holder(self) -> Caller:
        return Caller(self.name, self.role, self.departments, self.reidentify, f"token {self.id}", self.account)


def revocation(which: str, revoked: Sequence[TokenInfo], signed_out: Sequence[str] = ()) -> dict[str, object]:
    """What the audit says of a revocation."""
    holders = sorted({*(token.account for token in revoked), *signed_out})
    return {"holders": holders, "which": which, "tokens": [token.id for token in revoked]}


@dataclass(frozen=True)
class AuditFilter:
    caller: str | None = None
    action: str | None = None
    study_id: str | None = None
    """Entries that gave this study, or asked for it. A patient's pseudonym finds those that asked for the patient."""
    since: datetime | None = None
    until: datetime | None = None
    refused: bool = False
    partly: bool = False
    """Part of a caller's name or of an action is enough, in either case."""


class AuditRecord(BaseModel):
    id: int
    at: datetime
    caller: str
    credential: str
    action: str
    outcome: str = Field(description="`ok`, or the HTTP status of a refusal.")
    asked: dict[str, Any] | None
    erased: bool = Field(description="What was asked concerned a patient who has been erased.")
    studies: list[str]
    link: str = Field(description="The entry's link in the chain.")


class Verdict(BaseModel):
    entries: int = Field(description="How many were found sound.")
    erased: int = Field(description="How many of those have lost their query.")
    checkpoint: str = Field(description="Kept elsewhere, it shows later whether the ledger was put back in time.")
    fault: Translatable | None
    entry: int | None = Field(None, description="The first entry that is changed or missing.")


class ReasonedRequest(Request):
    reason: Annotated[
        str, Field(min_length=MIN_REASON, max_length=MAX_REASON, description="Why. The audit keeps this.")
    ]


class FindRequest(ReasonedRequest):
    real_id: Annotated[Text, Field(description="A patient id or an accession number, as the hospital knows it.")]


class StudyIdentity(BaseModel):
    study_id: str
    accessions: list[str]
    study_uids: list[str]
    viewer_url: str | None = Field(description="Null where the site has set none, or the study lacks a key for it.")


class Found(BaseModel):
    patient_ids: list[str] = Field(
        description="Pseudonyms. Several, where issuers have used one id for several people."
    )
    study_ids: list[str]
