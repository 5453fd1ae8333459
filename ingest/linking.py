"""Applying the pairing rules to the ledger, and asking for the studies that change to be derived."""

from collections.abc import Collection

from sqlalchemy import Connection

from ingest.pairing import Claim, pair
from ingest.patients import canonical
from schemas.identified import Filed, ReportStatus
from stores.ledger import decisions, jobs, records, studies
from stores.ledger.records import Record
from stores.vault import Vault


def _claim(vault: Vault, record: Record) -> Claim:
    filed = vault.unseal(Filed, record.sealed)
    exam = filed.exam
    return Claim(
        id=record.id,
        is_report=record.is_report,
        study_id=record.study_id,
        patient_ids=record.patient_ids,
        identified=bool(exam.patient.ids),
        accession=record.accession_key or "",
        issuer=canonical(exam.accession.issuer) if exam.accession and record.accession_key else "",
        uid=record.uid_key or "",
        study_date=exam.study_date,
        birth_date=exam.patient.birth_date,
        is_research=bool(exam.accession and exam.accession.is_research),
        amends=filed.report is not None and filed.report.status not in (ReportStatus.PRELIMINARY, ReportStatus.FINAL),
    )


def pair_records(db: Connection, vault: Vault, record_ids: Collection[int], arrived_at: float | None = None) -> None:
    """Pair these records afresh, with all that they are connected to."""
    done: set[int] = set()
    for first in records.get(db, record_ids):
        if first.id in done:
            continue
        cluster = records.connected(db, first)
        ids, founders = {record.id for record in cluster}, {record.study_id: record.id for record in cluster}
        done |= ids
        decided = decisions.of_pairs(db, founders) if len(founders) > 1 else {}
        before, plan = records.links_of(db, ids), pair([_claim(vault, record) for record in cluster], decided)
        records.relink(db, ids, plan.links, plan.conflicts)
        standing = {study for _, study in plan.links}
        for name, founder in founders.items() if before else ():
            heir = min(study for record, study in plan.links if record == founder)
            studies.set_absorbed(db, name, None if name in standing else heir)
        if before != plan.links:
            # All of them, since each is scrubbed of the names in the others.
            jobs.enqueue(db, jobs.Kind.DERIVE, standing | {study for _, study in before}, arrived_at=arrived_at)


def derive_again(
    db: Connection, record_ids: Collection[int], arrived_at: float | None = None, delay: float = 0
) -> None:
    their_studies = {study for _, study in records.links_of(db, record_ids)}
    jobs.enqueue(db, jobs.Kind.DERIVE, their_studies, delay=delay, arrived_at=arrived_at)
