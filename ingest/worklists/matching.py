"""Which of a patient's studies is the follow-up that a report asked for. Pure functions."""

from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from ingest.dicom.codes import with_subparts
from schemas.records.follow_up import DAYS_IN_MONTH, Examination, Recommendation

_SECTIONAL = frozenset({"CT", "MR", "PT"})
_RADIOGRAPHS = frozenset({"DX", "CR", "RG"})
_MET_BY = dict.fromkeys(_RADIOGRAPHS, _RADIOGRAPHS | {"CT"}) | {"CT": frozenset({"CT", "PT"})}
"""A CT shows all that a radiograph would, and a PET comes with a CT."""
_OF_WHOLE_BODY = frozenset({"PT", "NM", "BMD"})
_NEVER_IN_WHOLE_BODY = frozenset({"BREAST", "HEART"})
_SOONEST = 0.5
"""Of the interval's lower end. A scan in the first half of the wait cannot tell whether a finding is stable."""


class Dated(NamedTuple):
    day: date
    study_id: str
    exam: Examination


def _modality_fits(wanted: Recommendation, origin: Examination, later: Examination) -> bool:
    """Without a modality, the study's own will do, or a better one."""
    asked = wanted.modalities or origin.modalities
    fitting = {each for modality in asked for each in _MET_BY.get(modality, [modality])}
    if not wanted.modalities:
        return not asked or not (fitting | _SECTIONAL).isdisjoint(later.modalities)
    return not fitting.isdisjoint(later.modalities)


def _part_fits(wanted: Recommendation, later: Examination) -> bool:
    if _OF_WHOLE_BODY.intersection(wanted.modalities).intersection(later.modalities):
        return True
    if not (wanted.body_parts and later.body_parts):
        return wanted.body_parts == later.body_parts
    if "WHOLEBODY" in later.body_parts:
        return _NEVER_IN_WHOLE_BODY.isdisjoint(wanted.body_parts)
    # Feeds often call a study of the abdomen and pelvis by the first alone.
    parts = [part for part in wanted.body_parts if part != "PELVIS" or "ABDOMEN" not in wanted.body_parts]
    covered = {*later.body_parts, *with_subparts(part for part in later.body_parts if part == "SPINE")}
    is_covered = all(part in covered or (part != "CHEST" and covered & {*with_subparts([part])}) for part in parts)
    return is_covered and (None in (wanted.side, later.side) or wanted.side == later.side)


def _day_fits(wanted: Recommendation, origin: Dated, later: Dated) -> bool:
    waited = (later.day - origin.day).days
    if waited == 0 and not wanted.least_months:
        # Which of one day's studies came first is not known, so only one of another kind counts.
        return bool(wanted.modalities and origin.exam.modalities) and {*origin.exam.modalities}.isdisjoint(
            later.exam.modalities
        )
    return waited > 0 and waited >= _SOONEST * wanted.least_months * DAYS_IN_MONTH


def first_to_meet(wanted: Recommendation, origin: Dated, studies: Iterable[Dated]) -> str | None:
    fitting = (
        (later.day, later.study_id)
        for later in studies
        if later.study_id != origin.study_id
        and later.exam.was_made
        and _day_fits(wanted, origin, later)
        and _modality_fits(wanted, origin.exam, later.exam)
        and _part_fits(wanted, later.exam)
    )
    return min(fitting, default=(None, None))[1]
