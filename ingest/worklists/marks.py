"""How a closure finds its entry again, after a correction or under new rules. Pure functions.

An entry has several marks, from the most exact to the loosest. A closure keeps the marks of the entry that it closed.
"""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence

from schemas.records.follow_up import Recommendation
from schemas.records.report_flags import ReportFlag


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _marks(likenesses: Sequence[Sequence[object]]) -> list[str]:
    """A mark says which of how many alike entries this is, so that closing one never closes its neighbour."""
    digests = [[digest(level, each) for level, each in enumerate(likeness)] for likeness in likenesses]
    totals, seen, marks = Counter(each for row in digests for each in row), Counter[str](), []
    for row in digests:
        seen.update(row)
        marks.append(" ".join(digest(each, seen[each], totals[each]) for each in row))
    return marks


def of_recommendations(text: str, recommendations: Sequence[Recommendation]) -> list[str]:
    def likeness(each: Recommendation) -> Sequence[object]:
        sentence, exam = text[each.start : each.end], (each.modalities[:1], each.body_parts[:1])
        return [(sentence, exam, each.months), (exam, each.months), (sentence, each.modalities[:1]), exam]

    return _marks([likeness(each) for each in recommendations])


def of_flags(text: str, flags: Sequence[ReportFlag]) -> list[str]:
    def likeness(each: ReportFlag) -> Sequence[object]:
        sentence = text[each.first.start : each.first.end]
        return [(each.kind, sentence, each.concept), (each.kind, "", each.concept), (each.kind, sentence)]

    return _marks([likeness(each) for each in flags])


def assign(closures: Mapping[str, str], entries: Mapping[str, str]) -> dict[str, str]:
    """Each entry's closure, given the marks of both by id. A closure closes one entry at most."""
    assigned: dict[str, str] = {}
    for level in range(max((len(marks.split()) for marks in closures.values()), default=0)):
        free = {
            m.split()[level]: key for key, m in closures.items() if m.split()[level:] and key not in assigned.values()
        }
        for entry, marks in entries.items():
            if entry not in assigned and (found := free.keys() & marks.split()):
                assigned[entry] = free.pop(min(found))
    return assigned
