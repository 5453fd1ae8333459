"""Lesions as reports describe them, and their change from one study to another."""

from dataclasses import dataclass
from datetime import date

from schemas.records.findings import Side

MEASUREMENT_ERROR_MM = 2
"""A smaller difference between two measurements is neither growth nor shrinkage."""

_SOLID = frozenset({"nodule", "mass", "soft tissue density", "tumor"})
"""One report's nodule is the next one's mass."""


@dataclass(frozen=True)
class Sighting:
    """All that one report says of one lesion, or of a group. `start` and `end` are those of its sentence."""

    concept: str
    names: tuple[str, ...]
    """What the report calls it: by its look, and by its diagnosis."""
    kinds: tuple[str, ...]
    """The names, and the concepts that they are kinds of."""
    start: int
    end: int
    findings: tuple[int, ...] = ()
    """Its places in `ExtractedFindings.findings`."""
    sites: tuple[str, ...] = ()
    within: tuple[str, ...] = ()
    side: Side | None = None
    positions: tuple[str, ...] = ()
    """Such as `anterior` or `fifth`."""
    clock: int | None = None
    size_mm: float | None = None
    """As measured in this study."""
    categories: tuple[str, ...] = ()
    graded_at: tuple[int, int] | None = None
    """The sentence that gives its category, if that is another one."""
    is_new: bool = False
    is_gone: bool = False
    is_operation: bool = False
    """No lesion, but a resection or an ablation at this place."""
    is_several: bool = False
    """A group, or one that the report does not tell from the others of its group, such as the largest."""

    def lies_in(self, other: "Sighting") -> bool:
        """Its place is the other's, or a part of that."""
        return {*self.sites, *self.within}.issuperset(other.sites)

    def could_be(self, other: "Sighting") -> bool:
        """Neither concept, site nor side tells the two apart."""
        own, others = set(self.positions), set(other.positions)
        return (
            len({self.side, other.side} - {None, "bilateral"}) < 2
            and (self.lies_in(other) or other.lies_in(self))
            and (own <= others or others <= own)
            and (self.clock is None or other.clock is None or (self.clock - other.clock) % 12 in (11, 0, 1))
            and self._is_of_a_kind_with(other)
        )

    def _is_of_a_kind_with(self, other: "Sighting") -> bool:
        own, others = set(self.kinds), set(other.kinds)
        if any("cyst" in one - two and "tumor" in two - one for one, two in ((own, others), (others, own))):
            return False
        return bool(
            own.intersection(other.names) or others.intersection(self.names) or (own & _SOLID and others & _SOLID)
        )

    def is_lost_among(self, group: "Sighting") -> bool:
        """It may be any one of the group, since the report places it no more exactly than that."""
        is_singled_out = (
            not group.lies_in(self)
            or (self.side is not None and group.side in (None, "bilateral"))
            or (self.clock is not None and group.clock is None)
            or set(self.positions) > set(group.positions)
        )
        return self.could_be(group) and not is_singled_out


@dataclass(frozen=True)
class Point:
    """A sighting in its study."""

    study_id: str
    day: date | None
    """Shifted alike for all of a patient's studies, so the days between two points are the real ones."""
    modality: str
    sighting: Sighting


@dataclass(frozen=True)
class Change:
    """Between two measurements of one lesion, on different days."""

    earlier: Point
    later: Point
    days: int
    from_mm: float
    to_mm: float

    @property
    def mm(self) -> float:
        return round(self.to_mm - self.from_mm, 2)

    @property
    def percent(self) -> float:
        return round(100 * self.mm / self.from_mm, 1)
