"""The sentences that put each study in its cohort."""

from collections.abc import Iterator, Mapping, Sequence

from sqlalchemy import Connection

from encoders.language import Language
from runtime.findings import findings_of, is_current
from schemas.api.search import Certainty, Filters, Reason
from schemas.records.findings import Finding
from schemas.records.lesions import Point
from schemas.records.statements import AllOf, Condition, Pattern, Statement, Without, met_by
from schemas.study_filter import StudyFilter
from services.cohorts import model_answers
from services.cohorts.criteria import Criterion, all_criteria
from stores.ledger.archive import statements, studies


def _certainty(statement: Statement) -> Certainty:
    if statement.assertion != "present":
        return statement.assertion
    return "probable" if statement.probable else "definite"


def _weight(statement: Statement) -> tuple[object, ...]:
    """The surest statement first, then the one that says most, then the impression's."""
    is_finding, size = statement.finding is not None, statement.measures.get("size_mm", 0)
    sureness = (statement.assertion == "present", not statement.probable)
    return is_finding, sureness, size, len(statement.tags), statement.section == "impression", -statement.start


def best_statements(condition: Condition, stated: Sequence[Statement]) -> list[Statement]:
    """One for each part that the condition needs. An exclusion needs none."""
    if (met := met_by(condition, stated, ["present"])) is None:
        return []
    if isinstance(condition, Pattern):
        return [max(met, key=_weight)]
    found = [] if isinstance(condition, Without) else [best_statements(part, stated) for part in condition.parts]
    if isinstance(condition, AllOf):
        return list({id(each): each for part in found for each in part}.values())
    return max(filter(None, found), key=lambda part: _weight(part[0]), default=[])


def _reasons(
    language: Language, row: studies.StudyRow, stated: Sequence[Statement], criteria: Sequence[Criterion]
) -> Iterator[Reason]:
    if not (report := row.study.report):
        return
    # An older lexicon's statements point into findings that are no longer read.
    findings = findings_of(language, row).findings if is_current(language, row) else ()
    for criterion in criteria:
        for statement in best_statements(criterion.condition, stated):
            start, end = statement.start, statement.end
            finding = findings[statement.finding] if findings and statement.finding is not None else Finding("", 0, 0)
            yield Reason(
                field=criterion.field,
                phrase=criterion.text,
                study_id=row.id,
                sentence=report.text[start:end],
                start=start,
                end=end,
                section=next((part.name for part in reversed(report.sections) if part.start <= start), "findings"),
                certainty=_certainty(statement),
                concept=finding.concept or None,
                words=(finding.start, finding.end) if finding.concept else None,
                side=finding.side,
                size_mm=finding.size_mm or round(statement.measures.get("size_mm", 0), 1) or None,
                category=", ".join(finding.categories) or finding.category,
            )


def _measurement(criterion: Criterion, point: Point, row: studies.StudyRow | None) -> Iterator[Reason]:
    if row and row.content and (report := row.study.report):
        seen = point.sighting
        yield Reason(
            field=criterion.field,
            phrase=criterion.text,
            study_id=row.id,
            sentence=report.text[seen.start : seen.end],
            start=seen.start,
            end=seen.end,
            section=next((part.name for part in reversed(report.sections) if part.start <= seen.start), "findings"),
            certainty="definite",
            concept=seen.concept,
            words=None,
            side=seen.side,
            size_mm=seen.size_mm,
            category=", ".join(seen.categories) or None,
        )


class Explainer:
    """Gives the reasons for the members of one cohort."""

    def __init__(self, language: Language, filters: Filters, study_filter: StudyFilter) -> None:
        self._language = language
        self._others = dict(zip(filters.other_studies, study_filter.related, strict=True))
        self._grown = {change.later.study_id: change for change in study_filter.grown or ()}
        self.criteria = all_criteria(language, filters)
        self.questions = model_answers.shown(study_filter.answers)

    def reasons(self, db: Connection, members: Mapping[str, studies.StudyRow]) -> dict[str, list[Reason]]:
        found: dict[str, list[Reason]] = {study_id: [] for study_id in members}
        for name in ("findings", *self._others):
            if criteria := [each for each in self.criteria if each.field.startswith(f"{name}.")]:
                rows = members if name == "findings" else studies.nearest_related(db, members, self._others[name])
                stated = statements.of_studies(db, {row.id for row in rows.values()})
                for member, row in rows.items():
                    found[member] += _reasons(self._language, row, stated[row.id], criteria)
        if changes := [self._grown[member] for member in members if member in self._grown]:
            now, before = (each for each in self.criteria if each.field.startswith("growth."))
            earlier = studies.get(db, {change.earlier.study_id for change in changes})
            for change in changes:
                member = change.later.study_id
                found[member] += _measurement(now, change.later, members[member])
                found[member] += _measurement(before, change.earlier, earlier.get(change.earlier.study_id))
        return found
