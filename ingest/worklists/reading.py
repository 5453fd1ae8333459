"""Reads a study for the worklists, and names the rules by which it does."""

import hashlib
from functools import cache
from importlib.resources import files

from encoders.language import Language
from ingest.worklists.examinations import examination
from ingest.worklists.marks import digest
from ingest.worklists.recommendations import recommendations
from ingest.worklists.tracking import Entries
from schemas.records.statements import Reading
from schemas.records.study import Study
from schemas.settings import Settings


@cache
def _source() -> str:
    """The rules' own source is hashed, so that no change to them can leave stored entries as they were."""
    packages = (files(name) for name in ("encoders.recommendations", "ingest.worklists"))
    own = sorted((file for package in packages for file in package.iterdir() if file.is_file()), key=str)
    shared = (files("encoders") / "sentences.py", files("ingest.dicom") / "codes.toml")
    return hashlib.sha256(b"".join(file.read_bytes() for file in (*own, *shared))).hexdigest()


def worklist_rules(settings: Settings) -> str:
    return digest(_source(), float(settings.follow_up_default_months))


def entries_of(settings: Settings, language: Language, study: Study, reading: Reading | None) -> Entries:
    findings = reading.extracted.findings if reading else ()
    exam, months = examination(study, findings), settings.follow_up_default_months
    if not study.report:
        return Entries(exam, (), (), months, worklist_rules(settings))
    return Entries(exam, recommendations(study.report, findings, exam), (), months, worklist_rules(settings))
