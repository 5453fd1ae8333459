"""How a refused row is known again when it comes corrected, in any file.

A row's fingerprint holds what could be read of it. A report has every fingerprint that it would have had as a faulty
row. In doubt they do not match: the row then stays in the quarantine, and nothing is lost.
"""

from datetime import date
from itertools import product

from ingest.formats.dates import parse_day
from ingest.formats.fields import Fields, accessions, first, status_of
from ingest.formats.text.plain_text import plain_text
from schemas.errors import RejectedInput
from schemas.records.identified import ReportVersion

_OPENING = 16
"""So many letters stand for a text that was cut short."""


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text)).casefold()


def _fingerprint(status: str, key: str = "", patient: str = "", day: date | None = None, text: str = "") -> str:
    return "\n".join((status, key.strip().casefold(), patient.strip().casefold(), str(day), text))


def _key(columns: Fields) -> str:
    try:
        numbers = accessions(columns)
    except RejectedInput:
        return ""
    return numbers[0] if numbers else first(columns, "study_uid")


def of_row(columns: Fields, text: str, is_cut: bool, day_first: bool | None) -> str:
    """Empty if too little of the row is sound to tell it from another report."""
    key, patient, status = _key(columns), first(columns, "patient_id"), status_of(first(columns, "status")) or ""
    try:
        letters, day = _letters(plain_text(text)), None if key else parse_day(first(columns, "study_date"), day_first)
    except RejectedInput:
        return ""
    if key and letters and not is_cut:
        return _fingerprint(status, key, text=letters)
    if key and patient:
        return _fingerprint(status, key, patient, text=letters[:_OPENING])
    return _fingerprint(status, "", patient, day, letters) if patient and day and letters else ""


def of_report(report: ReportVersion) -> set[str]:
    exam, letters, found = report.exam, _letters(report.text), set()
    keys = [key for key in (exam.accession and exam.accession.value, exam.study_uid) if key]
    for status, key in product((report.status, ""), keys):
        found.add(_fingerprint(status, key, text=letters))
        for patient in exam.patient.ids:
            found |= {_fingerprint(status, key, patient.value, text=opening) for opening in (letters[:_OPENING], "")}
            found.add(_fingerprint(status, "", patient.value, exam.study_date, letters))
    return found
