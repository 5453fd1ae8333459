"""Finds what looks wrong in a report. Each flag is a prompt for a person, and may be mistaken."""

from collections.abc import Sequence

from encoders.report_checks.important import omissions, uncommunicated
from encoders.report_checks.sex import sex_conflicts
from encoders.report_checks.sides import side_conflicts
from encoders.report_checks.text import ReportText
from schemas.records.report_flags import ReportFlag
from schemas.records.statements import Phrase, Reading
from schemas.records.study import Report, Sex


def check_report(
    report: Report, sex: Sex | None, reading: Reading, critical: Sequence[Phrase], important: Sequence[Phrase]
) -> list[ReportFlag]:
    text = ReportText(report)
    return [
        *side_conflicts(text, reading.extracted.findings),
        *sex_conflicts(text, sex),
        *omissions(text, reading, [*critical, *important]),
        *uncommunicated(text, reading, critical),
    ]
