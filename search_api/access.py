"""What a caller may see, and the record of what they saw."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection

from ingest.site import Site
from schemas.access import Caller, Role
from schemas.departments import department_key, department_name
from schemas.errors import Forbidden, NotFound
from schemas.selection import Selection
from stores.ledger import access, records, studies
from stores.ledger.studies import StudyRow


def department_keys(site: Site, names: Sequence[str]) -> tuple[str, ...]:
    return tuple(department_key(department_name(name, site.settings.departments)) for name in names)


def scope(site: Site, caller: Caller) -> Selection:
    return Selection(departments=None if caller.role is Role.ADMIN else department_keys(site, caller.departments))


def require_admin(caller: Caller) -> None:
    if caller.role is not Role.ADMIN:
        raise Forbidden("This needs the admin role.")


def visible_study(site: Site, db: Connection, caller: Caller, study_id: str) -> StudyRow:
    """The study, by any id that it has had. One out of scope is as absent as one that never was."""
    if study_id.isprintable():
        # Until a study that has absorbed another is searchable, the absorbed one still answers.
        for candidate in (records.current_study(db, study_id), study_id):
            if candidate and (found := studies.get(db, [candidate], scope(site, caller))):
                return found[candidate]
    raise NotFound("There is no such study.")


def audit(
    site: Site, caller: Caller, action: str, study_ids: Sequence[str], asked: Mapping[str, Any] | None = None
) -> None:
    """Call this before answering: if it cannot be written, nothing is read."""
    sealed = site.vault.seal_bytes(json.dumps(asked).encode()) if asked else None
    with site.ledger.write() as db:
        access.append(db, caller.name, action, sealed, study_ids)
