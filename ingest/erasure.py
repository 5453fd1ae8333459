"""Erasing a patient: from the ledger and the quarantine at once, then from the disks."""

import re
from dataclasses import dataclass, replace

from ingest.intake import origin_of
from ingest.patients import identify, known, pseudonym, value_keys
from ingest.purging import REASONS, erase_patients
from ingest.site import Site
from schemas.errors import BadQuery, NotFound
from schemas.identified import Identifier, Patient
from stores.ledger import items, patients
from stores.ledger.removal import Cause

_SHORTEST_ID = 4
"""A shorter id would be found in any file."""
_ALONE = rb"(?<![0-9a-z])(?<![0-9]\.)(?:%b)(?!\.?[0-9])"
"""Not within a longer number, nor within a UID."""
_SPELLINGS = ("utf-8", "gb18030", "utf-16-le", "utf-16-be")


@dataclass(frozen=True)
class Erased:
    patient_id: str
    studies: int
    quarantined: int


def find_patient(site: Site, identifier: Identifier) -> str | None:
    """The patient with this pseudonym or real id."""
    with site.ledger.read() as db:
        exact = patients.get(db, [identifier.value, pseudonym(site.vault, identifier)])
        namesakes = patients.with_values(db, value_keys(site.vault, identifier))
    if identifier.issuer:
        namesakes = [*exact.values()] or ([] if any(one.has_issuer for one in namesakes) else namesakes)
    found = {one.patient_id for one in (*exact.values(), *namesakes)}
    if len(found) > 1:
        raise BadQuery("issuer", "Several issuers use this id. Name one, or give the patient's pseudonym.")
    return min(found, default=None)


def _traces(patient: Patient) -> re.Pattern[bytes] | None:
    """The patient's ids and whole names, as bytes."""
    names = [[part for part in re.split(r"[\s^,=]+", name) if part] for name in patient.names]
    words = {one.value for one in patient.ids if len(one.value) >= _SHORTEST_ID}
    words |= {gap.join(order) for parts in names for order in (parts, parts[::-1]) for gap in ("^", " ", ", ", "")}
    spelt = {re.escape(word.encode(encoding)) for word in words if len(word) > 1 for encoding in _SPELLINGS}
    return re.compile(_ALONE % b"|".join(spelt), re.IGNORECASE) if spelt else None


def _quarantined_of(site: Site, patient: Patient) -> list[str]:
    """Nothing is known of whom a refused file is about, so each is searched."""
    if (traces := _traces(patient)) is None:
        return []
    with site.ledger.read() as db:
        waiting = items.get(db, items.all_refused(db)).values()
    found = []
    for item in waiting:
        try:
            content = site.vault.unseal_bytes(site.objects.get(item.spool_key or ""))
        except NotFound:
            content = b""
        if traces.search(content) or traces.search(origin_of(site, item).name.encode()):
            found.append(item.id)
    return found


def _entered(site: Site, identifier: Identifier) -> str:
    """An id that no feed has brought yet is entered, so that it is barred in advance."""
    with site.ledger.write() as db:
        identify(db, site.vault, [identifier])
        return patients.current_id(db, pseudonym(site.vault, identifier))


def erase(site: Site, identifier: Identifier) -> Erased:
    """The jobs that this leaves destroy the objects, and clear the deleted rows from the disks."""
    patient_id = find_patient(site, identifier) or _entered(site, identifier)
    with site.ledger.read() as db:
        patient = known(db, site.vault, [patient_id])
    quarantined = _quarantined_of(site, replace(patient, ids=(*patient.ids, identifier)))
    with site.ledger.write() as db:
        count = erase_patients(site, db, [patient_id])
        items.settle(db, quarantined, items.State.DISMISSED, REASONS[Cause.ERASED])
    return Erased(patient_id, count, len(quarantined))
