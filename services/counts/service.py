"""Counting a cohort in groups, within scope and audited. The API, the command line and the pages all call this."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

from sqlalchemy import Connection

from runtime.context import Context
from schemas.api.access import Caller
from schemas.api.counts import FINDINGS, Breakdowns, By, Counts, CountsRequest, Group
from schemas.api.search import Filters
from schemas.study_filter import StudyFilter
from services.audit.log import record_access
from services.cohorts import criteria, outdated
from services.counts import groups
from services.counts.findings import by_finding
from services.search import completeness, periods
from services.search.filters import study_filter_of
from stores.ledger.archive import counts, studies
from stores.ledger.archive.studies import Size


def _groups(
    by: By,
    held: Mapping[str, int],
    grouping: counts.Grouping,
    sizes: Mapping[str, Size],
    within: StudyFilter,
) -> list[Group]:
    of = Counter[str]()
    for value, n in held.items():
        of.update(dict.fromkeys(grouping.keys[value], n))
    ranks = {key: (sizes.get(key, Size(0, 0)).studies, n) for key, n in of.items()}
    return [
        Group(key=key or None, **sizes.get(key, Size(0, 0))._asdict(), of=of[key])
        for key in groups.in_order(by, held, ranks, within, date.today())
    ]


def _as_spelt(db: Connection, group: Group) -> Group:
    """The ledger groups departments by their keys, and a study has the site's own spelling."""
    (row,) = studies.get(db, studies.selected(db, StudyFilter(departments=(group.key or "",)), 1)).values()
    return group.model_copy(update={"key": row.study.facts.department})


def _by_facts(db: Connection, within: StudyFilter, bys: Sequence[By]) -> tuple[Size, int, dict[By, list[Group]]]:
    whatever_found = replace(within, findings=None, first_among=None)
    held = {
        fact: {value: n for (value,), n in counts.by_values(db, whatever_found, [fact]).items()}
        for fact in {groups.FACTS[by] for by in bys} or {groups.FACTS["month"]}
    }
    groupings = [counts.Grouping(groups.FACTS[by], groups.keys_of(by, held[groups.FACTS[by]], within)) for by in bys]
    whole, sizes = counts.in_groups(db, within, groupings)
    found = {
        by: _groups(by, held[grouping.fact], grouping, own, within)
        for by, grouping, own in zip(bys, groupings, sizes, strict=True)
    }
    if "department" in found:
        found["department"] = [_as_spelt(db, group) for group in found["department"]]
    return whole, sum(next(iter(held.values())).values()), found


def breakdowns(
    context: Context, caller: Caller, filters: Filters, bys: Sequence[By], top: int = FINDINGS
) -> Breakdowns:
    """Several groupings of one reading of the ledger, so that they agree."""
    notices = [*completeness.of_ledger(context), *periods.notices(caller, filters.date_from, filters.date_to)]
    with context.ledger.read() as db:
        within = study_filter_of(context, db, caller, filters)
        whole, of, found = _by_facts(db, within, [by for by in bys if by != "finding"])
        asking = groups.narrowed(filters, "finding", "any") if "finding" in bys else filters
        notices += outdated.notices(context, db, caller, asking)
        if "finding" in bys:
            found["finding"], cut = by_finding(context, db, caller, filters, within, of, top)
            notices += cut
    details = {"filters": filters.model_dump(mode="json", exclude_defaults=True), "by": list(bys)}
    record_access(context, caller, "counts", details=details)
    understood = criteria.understood(criteria.all_criteria(context.language, filters))
    return Breakdowns(**whole._asdict(), of=of, groups=found, understood=understood, notices=notices)


def count(context: Context, caller: Caller, request: CountsRequest) -> Counts:
    answer = breakdowns(context, caller, request.filters, [request.by] if request.by else [], request.top)
    return Counts(**dict(answer) | {"groups": answer.groups[request.by] if request.by else []})
