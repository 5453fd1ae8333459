"""The derive stage: a study's records, as the vault holds them now, become its next de-identified revision."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from encoders.language import cohort_keys
from ingest import anonymise, patients
from ingest.dicom.stamp import Disguise
from ingest.filing import Filed
from ingest.keyimages import Kept, Member, keep_key_images
from ingest.scrub import RULES_VERSION
from ingest.site import Site
from schemas.findings import Reading
from schemas.identified import Instance, Patient
from schemas.selection import FOREVER
from schemas.study import Study
from stores.ledger import images, items, jobs, records, studies, versions
from stores.ledger.database import chunks
from stores.ledger.images import KeyFrame
from stores.ledger.items import State
from stores.ledger.jobs import Job
from stores.metrics import ITEMS
from stores.vault import adapter


@dataclass(frozen=True, repr=False)
class _Dossier:
    """All that the ledger has on one study."""

    patient_id: str
    patient: Patient
    filed: list[Filed]
    members: list[Member]
    frames: list[KeyFrame]


def rules(site: Site) -> str:
    """Names all that a revision depends on besides its records. The language's fingerprint comes first."""
    settings = json.dumps([RULES_VERSION, site.settings.departments, site.settings.max_shift_days], sort_keys=True)
    return f"{site.language.fingerprint}/{site.vault.key('rules', settings)[:12]}"


def refresh(site: Site) -> int:
    """Ask for every study that was derived under other rules to be derived again. Returns how many."""
    current = rules(site)
    with site.ledger.read() as db:
        outdated = studies.outdated(db, current)
    for chunk in chunks(outdated):
        with site.ledger.write() as db:
            jobs.enqueue(db, jobs.Kind.DERIVE, chunk)
    return len(outdated)


def _dossier(site: Site, db: Connection, study_id: str) -> _Dossier | None:
    linked = records.of_study(db, study_id)
    if not linked:
        return None
    filed = [site.vault.unseal(Filed, record.sealed) for record in linked]
    rows, frames = images.of_records(db, [record.id for record in linked if not record.is_report])
    held = items.get(db, [row.held_item_id for row in rows if row.held_item_id])
    members = [
        Member(
            row, site.vault.unseal(Instance, row.sealed), held[row.held_item_id].spool_key if row.held_item_id else None
        )
        for row in rows
    ]
    owner, _ = min(zip(linked, filed, strict=True), key=lambda each: (not each[1].exam.patient.ids, each[0].is_report))
    patient = patients.known(db, site.vault, {patient_id for record in linked for patient_id in record.patient_ids})
    return _Dossier(owner.patient_ids[0], patient, filed, members, frames)


def _derive(site: Site, study_id: str, dossier: _Dossier) -> tuple[Study, Kept]:
    sent = [filed.report for filed in dossier.filed if filed.report]
    standing = anonymise.standing_versions(sent)
    report_exams = [version.exam for version in (*standing, *reversed(sent))]
    image_exams = list(dict.fromkeys(member.instance.exam for member in dossier.members))
    exams = [*image_exams, *report_exams]
    shift = site.vault.shift_days(dossier.patient_id, site.settings.max_shift_days)
    scrubber = anonymise.scrubber(dossier.patient, exams, shift)
    disguise = Disguise(dossier.patient_id, study_id, shift, site.vault.uid, scrubber.scrub)
    kept = keep_key_images(site, dossier.members, dossier.frames, disguise)
    named = [exam.department for exam in (*report_exams, *image_exams)]
    by_source = [filed.source_department for filed in sorted(dossier.filed, key=lambda filed: not filed.report)]
    department = anonymise.department(dossier.patient, [*named, *by_source], site.settings.departments)
    facts = anonymise.facts(dossier.patient_id, dossier.patient, exams, kept.images, department, shift)
    return Study(study_id, facts, anonymise.report(standing, scrubber), kept.images, kept.cover), kept


def derive_studies(site: Site, leased: Sequence[Job]) -> None:
    site.live_version()
    for job in leased:
        if site.stopping.is_set():
            return
        with site.ledger.read() as db:
            dossier = _dossier(site, db, job.subject)
        if dossier is None:
            # Its records have joined another study, whose indexing will end this one.
            with site.ledger.write() as db:
                jobs.finish(db, job)
        else:
            _commit(site, job, dossier, *_derive(site, job.subject, dossier))


def _commit(site: Site, job: Job, dossier: _Dossier, study: Study, kept: Kept) -> None:
    reading = site.language.read_report(study.report) if study.report else None
    stored_reading = adapter(Reading).dump_json(reading, exclude_defaults=True).decode() if reading else None
    held = {member.row.held_item_id for member in dossier.members if member.row.held_item_id} - kept.refused.keys()
    with site.ledger.write() as db:
        if not jobs.finish(db, job):
            images.discard_unclaimed(db, dossier.frames, kept.frames)
            return
        for item_id, reason in kept.refused.items():
            items.settle(db, [item_id], State.QUARANTINED, reason)
        if kept.images:
            items.settle(db, held, State.DONE)
        else:
            items.settle(db, held, State.SKIPPED, "Its study has only documents, screens of text or localisers.")
        images.replace_frames(db, dossier.frames, kept.frames)
        if study.report or study.images:
            studies.revise(db, study, FOREVER, rules(site), stored_reading, cohort_keys(reading) if reading else ())
        else:
            studies.end(db, [study.id], studies.Ending.WITHDRAWN)
        versions.ask_to_index(db, [study.id], job.arrived_at)
    ITEMS.labels("derive", "done").inc()
    ITEMS.labels("derive", State.QUARANTINED).inc(len(kept.refused))
