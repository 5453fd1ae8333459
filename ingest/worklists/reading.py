"""Reads a study for the worklists, and names the rules by which it does."""

import hashlib
import re
from functools import cache, lru_cache
from importlib.resources import files

from encoders.language import Language
from encoders.report_checks import check_report
from ingest.worklists.examinations import examination
from ingest.worklists.marks import digest
from ingest.worklists.recommendations import recommendations
from ingest.worklists.tracking import Entries
from schemas.errors import BadQuery, Misconfigured
from schemas.records.statements import Phrase, Reading
from schemas.records.study import Study
from schemas.settings import Settings


@cache
def _source() -> str:
    """The rules' own source is hashed, so that no change to them can leave stored entries as they were."""
    packages = (files(name) for name in ("encoders.recommendations", "encoders.report_checks", "ingest.worklists"))
    own = sorted((file for package in packages for file in package.iterdir() if file.is_file()), key=str)
    shared = (files("encoders") / "sentences.py", files("ingest.dicom") / "codes.toml")
    return hashlib.sha256(b"".join(file.read_bytes() for file in (*own, *shared))).hexdigest()


def worklist_rules(settings: Settings) -> str:
    lists = (sorted(settings.critical_findings), sorted(settings.important_findings))
    return digest(_source(), float(settings.follow_up_default_months), lists)


def _read(language: Language, entry: str) -> Phrase:
    try:
        return language.read_phrase(entry)
    except BadQuery as error:
        raise Misconfigured(
            "“{entry}” in critical_findings or important_findings cannot be read. {why}", entry=entry, why=str(error)
        ) from None


def as_meant(language: Language, entry: str) -> str:
    """With its misspelt words mended. A slip in a list of critical results must not silence one of them."""
    meant = language.speller.corrections(entry.lower())
    return re.sub("[A-Za-z]+", lambda word: meant.get(word[0].lower(), word[0]), entry)


@lru_cache(maxsize=4)
def unknown_entries(language: Language, entries: tuple[str, ...]) -> list[str]:
    """Those with a word that the lexicon lacks. Quotation marks say that this is meant."""
    return [entry for entry in entries if '"' not in entry and _read(language, entry).as_text]


@lru_cache(maxsize=4)
def _phrases(language: Language, entries: tuple[str, ...]) -> list[Phrase]:
    return [_read(language, entry) for entry in sorted({*entries, *(as_meant(language, each) for each in entries)})]


def entries_of(settings: Settings, language: Language, study: Study, reading: Reading | None) -> Entries:
    findings = reading.extracted.findings if reading else ()
    exam, months, rules = examination(study, findings), settings.follow_up_default_months, worklist_rules(settings)
    if not (study.report and reading):
        return Entries(exam, (), (), months, rules)
    critical, important = (
        _phrases(language, each) for each in (settings.critical_findings, settings.important_findings)
    )
    flags = check_report(study.report, study.facts.sex, reading, critical, important)
    return Entries(exam, recommendations(study.report, findings, exam), flags, months, rules)
