"""Entering what was read in the ledger, and pairing it with what is there."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from ingest import patients
from ingest.formats.keys import is_placeholder
from ingest.pairing import Claim, pair
from ingest.patients import canonical
from ingest.site import Site
from schemas.errors import Refuse
from schemas.identified import Exam, Identifier, Instance, PatientMerge, ReportVersion
from schemas.settings import Source
from stores.ledger import images, jobs, records, studies
from stores.ledger.records import Record
from stores.vault import Vault, adapter

MAX_SHARING = 200
"""How many records may share one key. An accession number beyond this is a placeholder, whatever it says."""


@dataclass(frozen=True, repr=False)
class Filed:
    """A record as the vault holds it."""

    exam: Exam
    source_department: str
    report: ReportVersion | None = None


def accession_key(vault: Vault, accession: str) -> str:
    return vault.key("accession", canonical(accession))


def _usable(ids: Collection[Identifier], source: Source) -> tuple[Identifier, ...]:
    return tuple(replace(one, issuer=one.issuer or source.issuer) for one in ids if not is_placeholder(one.value))


def _from_source(exam: Exam, source: Source) -> Exam:
    accessions = _usable([exam.accession] if exam.accession else [], source)
    patient = replace(exam.patient, ids=_usable(exam.patient.ids, source))
    return replace(exam, patient=patient, accession=accessions[0] if accessions else None)


def _claim(vault: Vault, record: Record) -> Claim:
    exam = vault.unseal(Filed, record.sealed).exam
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
    )


class Clerk:
    """Files records within one transaction, and asks for the studies that they touch to be derived."""

    def __init__(self, site: Site, db: Connection, source: Source, arrived_at: float) -> None:
        self._site, self._vault, self._db = site, site.vault, db
        self._source, self._arrived_at = source, arrived_at

    def file_report(self, version: ReportVersion) -> None:
        exam = _from_source(version.exam, self._source)
        if not (exam.accession or exam.study_uid):
            raise Refuse("A report has neither an accession number nor a study UID.")
        version = replace(version, exam=exam)
        content_key = self._vault.key("report", adapter(ReportVersion).dump_json(version))
        self._enter(content_key, Filed(exam, self._source.department, version))

    def file_instance(self, instance: Instance, item_id: str) -> None:
        exam = _from_source(instance.exam, self._source)
        content_key = self._vault.key("images", *self._identity(exam, is_report=False))
        record_id = self._enter(content_key, Filed(exam, self._source.department))
        instance_id = self._vault.key("instance", content_key, instance.image.sop_uid)
        images.hold(self._db, images.InstanceRow(instance_id, record_id, item_id, self._vault.seal(instance)))
        self._derive({study for _, study in records.links_of(self._db, [record_id])}, self._site.settings.quiet_seconds)

    def file_merge(self, merge: PatientMerge) -> None:
        survivor = replace(merge.survivor, ids=_usable(merge.survivor.ids, self._source))
        if not survivor.ids:
            raise Refuse("A patient merge has no surviving patient id.")
        self._revisit(patients.merge(self._db, self._vault, survivor, _usable(merge.retired, self._source)))

    def _patient_ids(self, exam: Exam, is_report: bool) -> tuple[Identifier, ...]:
        """A record without a patient id gets a stand-in, which only another version of the same record shares."""
        key = exam.accession.value if is_report and exam.accession else exam.study_uid
        stand_in = self._vault.key("unidentified", str(is_report), canonical(key), *exam.patient.names[:1])
        return exam.patient.ids or (Identifier(stand_in, "radkin"),)

    def _identity(self, exam: Exam, is_report: bool) -> tuple[str, ...]:
        patient = patients.pseudonym(self._vault, self._patient_ids(exam, is_report)[0])
        accession = exam.accession or Identifier("")
        keys = exam.study_uid, canonical(accession.issuer), canonical(accession.value)
        return str(is_report), patient, *keys, str(exam.patient.birth_date), str(exam.study_date if is_report else "")

    def _enter(self, content_key: str, filed: Filed) -> int:
        exam, is_report = filed.exam, filed.report is not None
        ids = self._patient_ids(exam, is_report)
        record_id = records.find(self._db, content_key)
        keys = self._keys(exam) if record_id is None else (None, None)
        self._revisit(patients.register(self._db, self._vault, exam.patient, ids))
        if record_id is None:
            record_id = records.enter(
                self._db,
                content_key,
                is_report=is_report,
                study_id=self._vault.pseudonym("S", *self._identity(exam, is_report)),
                accession_key=keys[0],
                uid_key=keys[1],
                sealed=self._vault.seal(filed),
                pseudonyms=[patients.pseudonym(self._vault, one) for one in ids],
            )
            self._pair([record_id])
        return record_id

    def _keys(self, exam: Exam) -> tuple[str | None, str | None]:
        accession = accession_key(self._vault, exam.accession.value) if exam.accession else None
        uid = self._vault.key("study", exam.study_uid) if exam.study_uid else None
        if accession and records.sharing(self._db, "accession_key", accession) >= MAX_SHARING:
            accession = None
        if records.sharing(self._db, "uid_key", uid) >= MAX_SHARING if uid else not accession:
            raise Refuse(f"{MAX_SHARING} records already have its study UID or accession number. Is it a placeholder?")
        return accession, uid

    def _revisit(self, patient_ids: Collection[str]) -> None:
        """Pair and derive again all that belongs to patients of whom something new is known."""
        if patient_ids:
            theirs = records.of_patients(self._db, patient_ids)
            self._pair(theirs)
            self._derive({study for _, study in records.links_of(self._db, theirs)})

    def _pair(self, record_ids: Collection[int]) -> None:
        todo = set(record_ids)
        while todo:
            cluster = records.connected(self._db, todo.pop())
            ids = {record.id for record in cluster}
            todo -= ids
            before, plan = records.links_of(self._db, ids), pair([_claim(self._vault, record) for record in cluster])
            records.relink(self._db, ids, plan.links, plan.conflicts)
            standing = {study for _, study in plan.links}
            for founder in {record.study_id: record for record in cluster}.values() if before else ():
                heir = min(study for record, study in plan.links if record == founder.id)
                studies.set_absorbed(self._db, founder.study_id, None if founder.study_id in standing else heir)
            self._derive({study for _, study in before ^ plan.links})

    def _derive(self, study_ids: Collection[str], delay: float = 0) -> None:
        jobs.enqueue(self._db, jobs.Kind.DERIVE, study_ids, delay=delay, arrived_at=self._arrived_at)
