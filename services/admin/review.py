"""The review queue, and an admin's decisions on it. A decision still holds when the same data is sent again."""

import time
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from ingest.matching import links
from ingest.pipeline.spool import origin_of
from runtime.context import Context
from schemas.api.access import Caller
from schemas.api.admin import Review
from schemas.errors import BadQuery, Forbidden, NotFound
from schemas.settings import Source
from services.access.authorization import require_admin
from services.access.departments import require_known
from services.audit.log import record_access, record_change
from stores.crypto.vault import Vault
from stores.ledger.identity import decisions, records
from stores.ledger.identity.records import Record
from stores.ledger.intake import items
from stores.ledger.models import trained
from stores.ledger.monitoring import review
from stores.ledger.queue import jobs


def waiting(context: Context, caller: Caller, limit: int = 100) -> Review:
    require_admin(caller)
    long_ago = time.time() - context.settings.unpaired_days * 24 * 3600
    with context.ledger.read() as db:
        return Review(
            quarantine=review.quarantine(db, limit),
            conflicts=review.open_conflicts(db, limit),
            unpaired=review.unpaired(db, long_ago, limit),
            doubted=trained.doubts(db, limit),
        )


def _quarantined(db: Connection, item_id: str) -> items.Item | None:
    return items.get(db, items.refused(db, [item_id])).get(item_id)


def origin(context: Context, caller: Caller, item_id: str) -> str:
    """The path or sender of a quarantined item, which may identify a patient."""
    require_admin(caller)
    if not caller.reidentify:
        raise Forbidden("This needs the re-identification right.")
    with context.ledger.read() as db:
        item = _quarantined(db, item_id)
    if item is None:
        raise NotFound("There is no such item in the quarantine.")
    record_access(context, caller, "origin", [], {"item": item_id})
    return origin_of(context.vault, item).name


def _records_of(db: Connection, study_id: str) -> list[Record]:
    if current := records.current_study(db, study_id):
        return records.of_study(db, current)
    raise NotFound("There is no such study.")


def _study_ids(members: Sequence[Record]) -> set[str]:
    return {record.study_id for record in members}


def _decide(vault: Vault, db: Connection, these: Sequence[Record], those: Sequence[Record], joined: bool) -> None:
    decisions.decide_pairs(db, _study_ids(these), _study_ids(those), joined)
    links.pair_records(db, vault, {record.id for record in (*these, *those)})


def _join(vault: Vault, db: Connection, study_ids: Sequence[str], other_patient: bool) -> None:
    pair = sorted((_records_of(db, each) for each in study_ids), key=lambda m: not all(r.is_report for r in m))
    reports, images = pair[0], [record for record in pair[1] if not record.is_report] or pair[1]
    if reports == images or not all(record.is_report for record in reports):
        raise BadQuery("study_id", "They must be two studies, one of them a report alone.")
    whose = [{patient for record in each for patient in record.patient_ids} for each in (reports, images)]
    if not other_patient and whose[0].isdisjoint(whose[1]):
        raise BadQuery("other_patient", "Their patient ids differ or are missing. Confirm that it is one patient.")
    _decide(vault, db, reports, images, joined=True)


def link(context: Context, caller: Caller, study_id: str, other_study_id: str, other_patient: bool = False) -> None:
    """Attach an ambiguous version to its study, or an unpaired report to images or to another version of it."""
    require_admin(caller)
    with context.ledger.write() as db:
        if not links.settle_doubt(db, context.vault, study_id, other_study_id, place=True):
            _join(context.vault, db, [study_id, other_study_id], other_patient)
        record_change(context, db, caller, "link", [study_id, other_study_id], {"other_patient": other_patient})


def unlink(context: Context, caller: Caller, study_id: str) -> None:
    """Separate a study's reports from its images."""
    require_admin(caller)
    with context.ledger.write() as db:
        members = _records_of(db, study_id)
        reports, images = ([record for record in members if record.is_report is wanted] for wanted in (True, False))
        if not (reports and images):
            raise BadQuery("study_id", "This study is not paired.")
        _decide(context.vault, db, reports, images, joined=False)
        record_change(context, db, caller, "unlink", [study_id])


def withdraw(context: Context, caller: Caller, study_id: str) -> None:
    """Take a study out of search for good, such as images that were sent under the wrong patient."""
    require_admin(caller)
    with context.ledger.write() as db:
        members = _records_of(db, study_id)
        others = [record for record in records.connected(db, members[0]) if record not in members]
        decisions.withdraw(db, _study_ids(members))
        _decide(context.vault, db, members, others, joined=False)
        links.deidentify_again(db, [record.id for record in members])
        record_change(context, db, caller, "withdraw", [study_id])


def assign(context: Context, caller: Caller, study_id: str, department: str, new_department: bool = False) -> None:
    require_known(context, caller, [department], new=new_department)
    with context.ledger.write() as db:
        members = _records_of(db, study_id)
        decisions.assign(db, _study_ids(members), department)
        links.deidentify_again(db, [record.id for record in members])
        record_change(context, db, caller, "assign", [study_id], {"department": department})


def _separate(vault: Vault, db: Connection, study_id: str, other_study_id: str) -> None:
    these, those = _records_of(db, study_id), _records_of(db, other_study_id)
    if these == those:
        raise NotFound("There is no such conflict.")
    _decide(vault, db, these, those, joined=False)


def dismiss(context: Context, caller: Caller, subject: str, other_study_id: str | None = None) -> None:
    """Take a conflict, a doubted or unpaired study, or a quarantined item off the list. The item is destroyed."""
    require_admin(caller)
    with context.ledger.write() as db:
        if other_study_id:
            if not links.settle_doubt(db, context.vault, subject, other_study_id, place=False):
                _separate(context.vault, db, subject, other_study_id)
        elif item := _quarantined(db, subject):
            items.settle(db, [item.id], items.State.DISMISSED, item.reason)
        elif not trained.dismiss_doubt(db, subject):
            decisions.leave_unpaired(db, _study_ids(_records_of(db, subject)))
        record_change(context, db, caller, "dismiss", [], {"subject": subject, "other": other_study_id})


def retry(context: Context, caller: Caller, subject: str) -> None:
    """Give a quarantined item or job another try, with its source's settings as they are now."""
    require_admin(caller)
    with context.ledger.write() as db:
        if item := _quarantined(db, subject):
            _read_again(context, db, item)
        elif not jobs.revive(db, subject):
            raise NotFound("There is no such item in the quarantine.")
        record_change(context, db, caller, "retry", [], {"subject": subject})


def _read_again(context: Context, db: Connection, item: items.Item) -> None:
    origin = origin_of(context.vault, item)
    if origin.unread:
        raise BadQuery("subject", "Radkin has no copy of this file. Mend the cause, and ingest the file again.")
    source: Source = next((each for each in context.settings.all_sources if each.name == item.source), origin.source)
    items.respool(db, item.id, context.vault.seal(replace(origin, source=source, read_before=True)))
