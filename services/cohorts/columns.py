"""A cohort's reasons as columns of an export: a group for each phrase, so that a cell holds one value."""

from collections.abc import Sequence

from schemas.api.search import Reason
from services.cohorts.criteria import Criterion

_DETAILS = ("side", "size_mm", "category", "certainty")


def _quoting(criteria: Sequence[Criterion]) -> list[tuple[Criterion, bool]]:
    """Those that a sentence can meet, each with whether it is about another of the patient's studies."""
    stated = (each for each in criteria if not each.field.endswith(".not_affirmed"))
    return [(each, not each.field.startswith(("findings.", "growth.finding"))) for each in stated]


def reason_columns(criteria: Sequence[Criterion]) -> list[str]:
    """`phrase`, `sentence` and so on for the first phrase, then `phrase_2`, `sentence_2` and so on."""
    return [
        f"{name}_{number}" if number > 1 else name
        for number, (_, is_other) in enumerate(_quoting(criteria), 1)
        for name in ("phrase", "sentence", *_DETAILS, *["other_study_id"] * is_other)
    ]


def reason_cells(criteria: Sequence[Criterion], reasons: Sequence[Reason]) -> list[object]:
    """A phrase that names several findings has a sentence for each, and the details of the first."""
    cells: list[object] = []
    for criterion, is_other in _quoting(criteria):
        own = [reason for reason in reasons if (reason.field, reason.phrase) == (criterion.field, criterion.text)]
        cells += [criterion.text, "\n".join(dict.fromkeys(reason.sentence for reason in own))]
        cells += [getattr(own[0], name) if own else None for name in (*_DETAILS, *["study_id"] * is_other)]
    return cells
