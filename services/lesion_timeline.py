"""A patient's lesions over time, among the studies that the caller may see."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from sqlalchemy import Connection

from encoders.language import Language
from runtime.context import Context
from runtime.findings import is_current
from schemas.api.access import Caller
from schemas.api.lesions import Doubt, Lesion, LesionPoint, PatientLesions, SizeChange
from schemas.errors import NotFound
from schemas.messages import Locale, Message
from schemas.records.findings import Finding
from schemas.records.lesions import Change, Point, Sighting
from schemas.records.study import Study
from schemas.study_filter import StudyFilter
from services.access.authorization import scope
from services.audit.log import record_access
from services.lesions import growth
from services.lesions.linking import Track, link
from services.search import chips, completeness
from stores.ledger.archive import sightings, studies
from stores.ledger.identity import patients

WHY: dict[Doubt, Message] = {
    "several": Message("Not linked: a report describes several lesions there, and this may be any of them."),
    "two_earlier": Message("Not linked: it could be more than one of the earlier lesions."),
    "two_here": Message("Not linked to earlier studies: two lesions in its report could be the same earlier one."),
    "new": Message("Not linked to earlier studies: the report calls it new."),
    "operated": Message("Not linked to earlier studies: a report describes a resection or an ablation there since."),
    "no_site": Message("Not linked: the report does not say where it is."),
}


def _size_change(change: Change) -> SizeChange:
    return SizeChange(
        from_study_id=change.earlier.study_id,
        days=change.days,
        mm=change.mm,
        percent=change.percent,
        verdict=growth.verdict(change),
        doubling_days=growth.doubling_days(change),
        across_modalities=len({change.earlier.modality, change.later.modality} - {""}) > 1,
    )


def _point(track: Track, point: Point, study: Study) -> LesionPoint:
    seen, changes = point.sighting, growth.changes_to(track.points, point)
    text = study.report.text if study.report else ""
    return LesionPoint(
        study_id=study.id,
        exam_month=study.facts.exam_month,
        study_date=point.day,
        modality=point.modality or None,
        size_mm=seen.size_mm,
        categories=list(seen.categories),
        resolved=seen.is_gone,
        sentence=text[seen.start : seen.end],
        start=seen.start,
        end=seen.end,
        category_sentence=text[slice(*seen.graded_at)] if seen.graded_at else None,
        change=_size_change(changes[-1]) if changes else None,
    )


def _label(language: Language, locale: Locale, seen: Sighting) -> str:
    named = Finding(seen.concept, 0, 0, sites=(*seen.positions, *seen.sites), side=seen.side)
    clock = f"{seen.clock}点钟" if locale == "zh" else f"{seen.clock} o’clock"
    return " · ".join([chips.finding_label(language, locale, named), *[clock] * bool(seen.clock)])


def _lesion(language: Language, track: Track, by_id: Mapping[str, Study]) -> Lesion:
    """It is named as the latest report names it, at the most exact place that any report gives."""
    newest_first = [point.sighting for point in reversed(track.points)]
    placed = max(newest_first, key=lambda each: (len({*each.sites, *each.within}), bool(each.clock)))
    side = next((each.side for each in newest_first if each.side), None)
    named, change = replace(placed, concept=newest_first[0].concept, side=side), growth.overall(track.points)
    return Lesion(
        concept=named.concept,
        sites=list(named.sites),
        side=side,
        label_en=_label(language, "en", named),
        label_zh=_label(language, "zh", named),
        points=[_point(track, point, by_id[point.study_id]) for point in track.points],
        change=_size_change(change) if change else None,
        not_linked=track.doubt,
        why=WHY[track.doubt] if track.doubt else None,
    )


def _read_again(language: Language, study: Study) -> Iterator[Point]:
    for seen in language.read(study.report, study.facts).sightings if study.report else ():
        yield Point(study.id, study.facts.study_date, next(iter(study.facts.modalities), ""), seen)


def _studies_of(db: Connection, granted: StudyFilter, patient_id: str) -> tuple[str, dict[str, studies.StudyRow]]:
    """A patient with no study in the caller's departments gets the same error as an unknown one."""
    # Just after a merge, the studies may still be under the old pseudonym.
    for candidate in (patients.current_id(db, patient_id), patient_id) if patient_id.isprintable() else ():
        if rows := studies.get(db, studies.selected(db, replace(granted, patient_id=candidate))):
            return candidate, rows
    raise NotFound("There is no such patient.")


def of_patient(context: Context, caller: Caller, patient_id: str) -> PatientLesions:
    language, granted = context.language, scope(context.settings, caller)
    with context.ledger.read() as db:
        patient_id, rows = _studies_of(db, granted, patient_id)
        stored = sightings.of_patients(db, [patient_id], granted)[patient_id]
        absorbed = studies.absorbed_among(db, rows)
    outdated = {row.id for row in rows.values() if not is_current(language, row)}.difference(absorbed)
    points = [point for point in stored if point.study_id in rows and point.study_id not in outdated]
    points += [point for study_id in outdated for point in _read_again(language, rows[study_id].study)]
    tracks = [each for each in link(points) if any(p.sighting.size_mm or p.sighting.categories for p in each.points)]
    by_id = {point.study_id: rows[point.study_id].study for track in tracks for point in track.points}
    lesions = [_lesion(language, track, by_id) for track in sorted(tracks, key=lambda track: -len(track.points))]
    record_access(context, caller, "lesions", list(by_id), {"patient_id": patient_id})
    return PatientLesions(patient_id=patient_id, lesions=lesions, notices=completeness.of_ledger(context))
