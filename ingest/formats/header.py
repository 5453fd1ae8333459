"""The fields that a report's own text announces."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from ingest.formats.dates import day_order
from ingest.formats.dialect import Dialect
from ingest.formats.fields import DATES, Fields, accessions, exam_from, filled, patient_ids, person_name, status_of
from ingest.formats.keys import is_placeholder
from ingest.formats.layout import BODY_HEADINGS, KEYS, LINE, PATIENT_IDS, Mark, find_marks
from ingest.formats.vocabulary import EVERYDAY_WORDS, fold
from schemas.errors import Refuse
from schemas.identified import Exam

MAX_REPORT_CHARACTERS = 500_000
_SEVERAL = (
    "The text holds the header of more than one patient or examination: give each report a file or row of its own."
)
_NEXT_LINE = re.compile(r"[ \t]*(?:\r?\n|\r){1,2}([^\r\n:：。]{1,80})(?<![a-z]\.)(?:[\r\n]|$)")
_ANYWHERE = ("person", "detail", "issued_at", "other")


def header_fields(text: str, dialect: Dialect) -> Fields:
    """Keys count before the findings and outside a comparison; signatures count anywhere."""
    if len(text) > MAX_REPORT_CHARACTERS:
        raise Refuse(f"The report is longer than the limit of {MAX_REPORT_CHARACTERS:,} characters.")
    marks = find_marks(text)
    fields: Fields = defaultdict(list)
    late: Fields = defaultdict(list)
    spelled: dict[str, str] = {}
    last_findings = max((mark.start for mark in marks if mark.meaning == "findings"), default=-1)
    section, in_body, end = "", False, 0
    for mark, following in zip(marks, [*(mark.start for mark in marks[1:]), len(text)], strict=False):
        value, meaning = _value(text, mark, following), _meaning(mark, dialect)
        after_prose = bool(fields) and bool(re.search(r"[a-z]\.\s|。", text[end : mark.start]))
        end = mark.value_end
        if mark.is_heading:
            section, in_body = meaning, in_body or meaning in BODY_HEADINGS
            if meaning == "exam" and value and not in_body:
                fields[meaning].append(value[:200])
            continue
        if meaning in ("patient_name", "patient_id"):
            section = ""
        if not value or is_placeholder(value) or (section == "comparison" and meaning not in (*KEYS, *_ANYWHERE)):
            continue
        if meaning in ("accession", "study_uid") and (section == "comparison" or meaning in fields):
            if value not in fields.get(meaning, ()) and section != "comparison":
                if (in_body and mark.start < last_findings) or (not section and after_prose):
                    raise Refuse(_SEVERAL)
                meaning = "detail" if section not in ("", "exam") or in_body else meaning
            else:
                meaning = "detail"
        if meaning in (*PATIENT_IDS, "patient_name") and not (in_body and mark.spelling in ("患者", "病人", "pt")):
            same = _identity(meaning, spelled.setdefault(mark.spelling, value)) == _identity(meaning, value)
            if not same and (meaning != "patient_name" or mark.spelling not in EVERYDAY_WORDS or not _is_prose(value)):
                raise Refuse(_SEVERAL)
        if meaning == "patient_name" and _is_prose(value):
            continue
        (late if in_body and meaning not in _ANYWHERE else fields)[meaning].append(value)
    return _with_banner(_with_footer(dict(fields), late), text, marks)


def completed(exam: Exam, text: str, dialect: Dialect) -> Exam:
    """A message's examination with what its text adds. The text of another patient's report is refused."""
    fields = header_fields(text, Dialect())
    ours = {exam.accession.value if exam.accession else "", *exam.details}
    known = {*(key.value for key in exam.patient.ids), *exam.patient.details}
    numbers, ids = accessions(fields), patient_ids(fields)
    if exam.accession and exam.patient.ids and numbers and ids and ours.isdisjoint(numbers) and known.isdisjoint(ids):
        raise Refuse("The report's text names another patient id and accession number than the data around it.")
    with suppress(Refuse):
        return filled(exam, exam_from(fields, order_of([fields], dialect)))
    # The message has its own date and UID, so one that the text spells badly is no reason to refuse it.
    sound = {
        meaning: values for meaning, values in fields.items() if meaning not in ("study_date", "date", "study_uid")
    }
    return filled(exam, exam_from(sound, None))


def order_of(records: Iterable[Fields], dialect: Dialect) -> bool | None:
    """Whether the day comes first: as the source says, else as these records' dates show."""
    if dialect.day_first is not None:
        return dialect.day_first
    return day_order(value for fields in records for meaning in DATES for value in fields.get(meaning, ()))


def _meaning(mark: Mark, dialect: Dialect) -> str:
    return "accession" if mark.spelling == fold(dialect.accession_field or "") else mark.meaning


def _value(text: str, mark: Mark, following: int) -> str:
    value = text[mark.end : mark.value_end].strip()
    if not value and (below := _NEXT_LINE.match(text, mark.end, following)):
        value = below[1] if mark.meaning not in KEYS or re.fullmatch(r"\s*\S*\d\S*\s*", below[1]) else ""
    value = value.strip(" \t\u3000\xa0|,;，；#*_")
    if mark.meaning in KEYS and not re.search(r"\d", value) and len(value.split()) > 1:
        return ""
    return value.rstrip(".") if mark.meaning in KEYS else value


def _is_prose(value: str) -> bool:
    """`Patient: 45-year-old man with cough` names nobody."""
    name = person_name(value)
    return not name or len(re.findall(r"\b[a-z]{4,}\b", name)) > 3 or len(re.findall(r"[一-鿿]", name)) > 12


def _identity(meaning: str, value: str) -> list[str]:
    return sorted(re.findall(r"\w+", (person_name(value) if meaning == "patient_name" else value).casefold()))


def _with_footer(fields: Fields, late: Fields) -> Fields:
    """Fields below the findings serve only where they are the report's one block that says who the patient is."""
    ids, late_ids = patient_ids(fields), patient_ids(late)
    if any(meaning in fields and meaning in late and set(ids).isdisjoint(late_ids) for meaning in PATIENT_IDS):
        raise Refuse(_SEVERAL)
    is_footer = bool(late_ids or "patient_name" in late)
    for meaning, values in late.items():
        if is_footer and meaning not in fields:
            fields[meaning] = values
        elif meaning in KEYS:
            fields.setdefault("detail", []).extend(values)
        elif meaning == "patient_name":
            fields.setdefault("person", []).extend(values)
        elif meaning in ("status", "study_date"):
            fields.setdefault(meaning, values)
    return fields


def _with_banner(fields: Fields, text: str, marks: list[Mark]) -> Fields:
    """Adds the status that a line such as `*** PRELIMINARY REPORT ***` gives."""
    body = [mark for mark in marks if mark.meaning in BODY_HEADINGS]
    lines = LINE.findall(text, 0, body[0].start if body else len(text))
    banners = [
        line for line in lines if 3 < len(line) < 80 and re.search("report|prelim|报告", line, re.I) and status_of(line)
    ]
    if banners:
        fields.setdefault("status", []).extend(banners)
    return fields
