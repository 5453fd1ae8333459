"""Applying the journal to a copy of a backup's ledger, so that the restored site never holds what it bars."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection

from ingest import study_states
from ingest.matching import patient_identity
from ingest.retention import erasure, grace, opt_outs, purge, refused_files
from runtime.context import Context
from schemas.api.access import Caller, revocation
from schemas.errors import RejectedInput
from schemas.records.identified import StoredRecord
from schemas.study_filter import StudyFilter
from services.audit.log import record_change
from services.backup import journal
from services.backup.journal import Journal, JournalFiles
from stores.ledger.access import tokens
from stores.ledger.archive import studies
from stores.ledger.identity import image_notes, patients, records, tombstones
from stores.ledger.identity.patients import PatientId


@dataclass(frozen=True)
class Replayed:
    has_journal: bool
    erased_studies: int
    revoked_tokens: int
    unlisted_opt_outs: int
    """Those that hold although the settings lack them."""


def gather(files: JournalFiles, backup: Path, home: Path, named: Sequence[Path]) -> Journal | None:
    """Every copy that can be found, since the backup may have been out of reach when the newest was written."""
    found = {folder: files.read(folder) for folder in (backup, home, *named)}
    for folder in named:
        if found[folder] is None:
            raise RejectedInput("{path} holds no journal of this site.", path=folder)
    waiting = {Path(folder) for copy in found.values() if copy for folder in copy.backups}
    with suppress(OSError):
        waiting |= set(backup.resolve().parent.iterdir())
    while waiting:
        found[folder := waiting.pop()] = None
        with suppress(OSError, RejectedInput):
            if copy := files.read(folder):
                found[folder] = copy
                waiting |= {*map(Path, copy.backups)} - found.keys()
    copies = [copy for copy in found.values() if copy]
    whole = Journal()
    for copy in copies:
        whole |= copy
    return whole if copies else None


def _erase(copy: Context, caller: Caller, ours: Journal, whole: Journal) -> int:
    vault, erased = copy.vault, {one.pseudonym for one in ours.erased_ids}
    later = [one for one in whole.erased_ids if one.pseudonym not in erased]
    stones = whole.erased_studies - ours.erased_studies
    with copy.ledger.write() as db:
        rows = [
            PatientId(e.pseudonym, e.value_key, e.has_issuer, e.pseudonym, vault.seal(e.likeness), 0) for e in later
        ]
        patient_identity.enter_keyed(db, rows)
        theirs = {row.patient_id for row in patients.get(db, [one.pseudonym for one in later]).values()}
        # Images without a patient id may have been joined to the patient only after the backup.
        for uid_key in filter(None, {stone.uid_key for stone in stones}):
            for record in records.get(db, image_notes.records_at(db, uid_key)):
                if not vault.unseal(StoredRecord, record.sealed).exam.patient.ids:
                    theirs.update(record.patient_ids)
    count = 0
    if theirs:

        def audit(db: Connection, erased: erasure.Erased) -> None:
            record_change(copy, db, caller, "erase", [], {"patients": sorted(theirs), "studies": erased.studies})

        count = erasure.erase_known(copy.ledger, vault, copy.objects, sorted(theirs), audit).studies
    with copy.ledger.write() as db:
        # The backup may have a study under another patient, from whom it was moved before the erasure.
        if moved := purge.erase_records(vault, db, stones):
            record_change(copy, db, caller, "erase", [], {"patients": [], "studies": moved})
        tombstones.add(db, stones - set(tombstones.every_erased(db)))
    return count + moved


def _keep_out(copy: Context, whole: Journal) -> int:
    vault, settings = copy.vault, copy.settings
    with copy.ledger.write() as db:
        unlisted = opt_outs.restore_opt_outs(db, vault, settings, whole.opt_outs)
        # They are hidden and not purged, because an opt-out may still turn out to be a typing error.
        theirs = records.of_patients(db, opt_outs.known_patients(db, vault, settings))
        study_ids = {study_id for _, study_id in records.links_of(db, theirs)}
        for row in studies.get(db, study_ids, StudyFilter()).values():
            until = grace.end_for_opt_out(db, settings, row.id, row.study.facts.patient_id)
            study_states.hide(db, row.study, int(until), row.rules, time.time())
            grace.audit(db, vault, "hide", [row.id])
    return unlisted


def replay(copy: Context, caller: Caller, found: Journal | None, backup: Path) -> Replayed:
    """`copy` is the backup, opened as a site. Its objects are only read: jobs name those that are to go."""
    ours = journal.of_site(copy)
    whole = ours | (found or Journal())
    erased, unlisted = _erase(copy, caller, ours, whole), _keep_out(copy, whole)
    with copy.ledger.write() as db:
        revoked = [
            each
            for token_id in whole.revoked_tokens - ours.revoked_tokens
            for each in tokens.revoke(db, token_id, ["id"])
        ]
        if revoked:
            record_change(copy, db, caller, "revoke token", details=revocation("journal", revoked))
    refused_files.sweep(copy.ledger, copy.vault, copy.objects, copy.settings)
    journal.note_backups(copy, caller, map(Path, sorted({*whole.backups, str(backup.resolve())} - ours.backups)))
    return Replayed(found is not None, erased, len(revoked), unlisted)
