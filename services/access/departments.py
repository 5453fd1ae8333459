"""Checking the departments that an admin types. A slip would give a reader nothing to see, or hide a study from all."""

from collections.abc import Sequence
from dataclasses import dataclass

from runtime.context import Context
from schemas.api.access import Caller
from schemas.departments import UNASSIGNED, department_key, is_slip_for
from schemas.errors import BadQuery
from schemas.messages import Message
from schemas.settings import Settings
from services.access.authorization import department_keys, require_admin
from stores.ledger.access import tokens
from stores.ledger.archive import studies

_ALL = 2**31 - 1


@dataclass(frozen=True)
class Unknown:
    name: str
    meant: str | None
    """A known department that differs from it by one slip of the finger."""

    @property
    def remark(self) -> Message:
        if self.meant:
            return Message("There is no department “{name}”. Did you mean “{meant}”?", name=self.name, meant=self.meant)
        return Message("There is no department “{name}” yet.", name=self.name)


def _configured(settings: Settings) -> list[str]:
    grants = settings.oidc.groups.values() if settings.oidc else ()
    of_sources = (source.department for source in settings.all_sources)
    return [UNASSIGNED, *settings.departments, *of_sources, *(name for grant in grants for name in grant.departments)]


def require_named(names: Sequence[str], field: str) -> None:
    if not all(map(department_key, names)):
        raise BadQuery(field, "A department's name is blank. Studies without one are in `unassigned`.")


def unknown(context: Context, caller: Caller, names: Sequence[str]) -> list[Unknown]:
    """Those that no study, setting or usable token has."""
    require_admin(caller)
    require_named(names, "department")
    settings = context.settings
    with context.ledger.read() as db:
        real = sorted({*studies.departments(db, _ALL), *department_keys(settings, _configured(settings))})
        granted = [name for token in tokens.every(db) if token.is_usable for name in token.departments]
    # A token's department may itself be a slip, so it is never offered in place of another.
    known = {*real, *department_keys(settings, granted)}
    return [
        Unknown(key, next((each for each in real if is_slip_for(key, each)), None))
        for key in dict.fromkeys(department_keys(settings, names))
        if key not in known
    ]


def require_known(context: Context, caller: Caller, names: Sequence[str], *, new: bool = False) -> None:
    """With `new`, the admin has confirmed that a department is meant to be a new one."""
    if (found := unknown(context, caller, names)) and not new:
        raise BadQuery(
            "department", "{remark} Correct the name, or confirm that the department is new.", remark=found[0].remark
        )
