"""A study for reading: its report's findings are marked in the text, and listed by assertion."""

from dataclasses import dataclass

from runtime.context import Context
from runtime.findings import findings_of
from schemas.api.access import Caller
from schemas.api.search import StudyView
from schemas.messages import Locale
from schemas.records.findings import NORMAL
from services import studies
from services.search import chips, hits
from services.search.highlight import Passage, passage
from services.worklists import follow_up


@dataclass(frozen=True)
class MarkedStudy:
    study: StudyView
    image: int
    sections: list[tuple[str, Passage]]
    findings: dict[str, list[str]]


def marked_study(
    context: Context, caller: Caller, locale: Locale, study_id: str, image: int | None = None
) -> MarkedStudy:
    row = studies.opened(context, caller, study_id)
    study, findings = row.study, findings_of(context.language, row).findings
    marks = [finding for finding in findings if finding.concept != NORMAL]
    sections = [
        (str(part.name), passage(study.report.text, part.start, part.end, marks))
        for part in (study.report.sections if study.report else ())
        if study.report and part.end > part.start
    ]
    first = image if image is not None and 0 <= image < len(study.images) else study.cover
    labels = chips.finding_labels(context.language, locale, findings)
    return MarkedStudy(hits.view(study, findings, follow_up.of_study(context, caller, row.id)), first, sections, labels)
