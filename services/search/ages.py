"""Age filters. Every age from 90 is stored as 90, so a limit that would divide those patients cannot be answered."""

from schemas.api.search import Filters
from schemas.errors import BadQuery
from schemas.records.study import OLDEST

_BEYOND_ANYONE = 120
"""A highest age from here on leaves nobody out."""


def answerable(filters: Filters) -> Filters:
    """The closest filters that hold the same patients, and the rest of those who are 90 and over."""
    lowest, highest = filters.age_min, filters.age_max
    if highest is not None and OLDEST <= highest < _BEYOND_ANYONE:
        highest = None
    return filters.model_copy(update={"age_min": lowest and min(lowest, OLDEST), "age_max": highest})


def require_answerable(filters: Filters) -> None:
    closest = answerable(filters)
    if closest.age_min != filters.age_min:
        raise BadQuery("filters.age_min", "Ages from 90 are kept only as “90 and over”. Give a lowest age of up to 90.")
    if closest.age_max != filters.age_max:
        raise BadQuery(
            "filters.age_max", "Ages from 90 are kept only as “90 and over”. Give a highest age of up to 89, or none."
        )
