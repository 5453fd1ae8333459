"""The counts that stand beside a search's filters."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from sqlalchemy import Connection

from ingest.dicom import codes
from schemas.api.search import Facets
from schemas.departments import department_key
from schemas.records.study import Facts
from schemas.study_filter import StudyFilter, delimited, terms_of
from stores.ledger.archive import counts

BEST_HITS = 30
"""A ranking goes this deep for its first page anyway, so counting them costs nothing."""
_FACTS: tuple[counts.Fact, ...] = ("department", "modalities", "body_parts", "sex")
_FIELDS = ("departments", "modalities", "body_parts", "sex")


def _counted(kinds: Mapping[tuple[str, ...], int], within: StudyFilter) -> dict[str, dict[str, int]]:
    """Each filter's values are counted under all the other filters: a count is what that value alone would find."""
    asked = (within.departments, within.modalities, within.body_parts, within.sex and (within.sex,))
    found = {field: Counter[str]() for field in _FIELDS}
    for (department, modalities, body_parts, sex), n in kinds.items():
        held = ([department], terms_of(modalities), terms_of(body_parts), [sex] if sex else [])
        unmet = {f for f, own, wanted in zip(_FIELDS, held, asked, strict=True) if not _is_met(own, wanted)}
        for field, own in zip(_FIELDS, held, strict=True):
            if unmet <= {field}:
                found[field].update(dict.fromkeys(codes.with_wholes(own) if field == "body_parts" else own, n))
    return {field: dict(each.most_common()) for field, each in found.items()}


def _is_met(own: list[str], wanted: tuple[str, ...] | None) -> bool:
    return wanted is None or any(term in wanted for term in own)


def of_cohort(db: Connection, within: StudyFilter, granted: StudyFilter) -> Facets:
    wider = replace(within, departments=granted.departments, modalities=None, body_parts=None, sex=None)
    return Facets(best_hits=None, **_counted(counts.by_values(db, wider, _FACTS), within))


def of_hits(best: Iterable[Facts]) -> Facets:
    """A ranking has no last hit, so only its best ones can be counted."""
    kinds = Counter[tuple[str, ...]](
        (department_key(each.department), delimited(*each.modalities), delimited(*each.body_parts), each.sex or "")
        for each in best
    )
    return Facets(best_hits=kinds.total(), **_counted(kinds, StudyFilter()))
