"""The commonest findings of a cohort. Each is counted as the cohort with that finding added to `present`."""

from collections import Counter

from sqlalchemy import Connection

from runtime.context import Context
from runtime.findings import findings_of
from schemas.api.access import Caller
from schemas.api.counts import Group
from schemas.api.notices import Notice
from schemas.api.search import Filters
from schemas.messages import Message
from schemas.records.findings import ABNORMALITY, NORMAL
from schemas.study_filter import StudyFilter
from services.counts.groups import narrowed
from services.search.filters import study_filter_of
from stores.ledger.archive import counts, studies

SAMPLE = 1000


def _commonest(context: Context, db: Connection, study_ids: list[str]) -> list[str]:
    """Those that some report names itself, ranked as they are counted: with their narrower kinds."""
    named, reports = set[str](), Counter[str]()
    for row in studies.get(db, study_ids).values():
        found = findings_of(context.language, row).findings
        affirmed = [each for each in found if each.assertion == "present" and each.section != "history"]
        named.update(each.concept for each in affirmed)
        reports.update({name for each in affirmed for name in (each.concept, *each.broader)})
    return sorted(named - {NORMAL, ABNORMALITY}, key=lambda name: (-reports[name], name))


def by_finding(
    context: Context, db: Connection, caller: Caller, filters: Filters, within: StudyFilter, of: int, top: int
) -> tuple[list[Group], list[Notice]]:
    """`of` is the same for all, since a finding's group without the findings filter is every study."""
    sample = counts.first_reports(db, within, SAMPLE + 1)
    names, groups = _commonest(context, db, sample[:SAMPLE]), []
    for name in names[:top]:
        size = studies.size(db, study_filter_of(context, db, caller, narrowed(filters, "finding", name)))
        groups += [Group(key=name, studies=size.studies, patients=size.patients, of=of)] if size.studies else []
    groups.sort(key=lambda group: (-group.studies, group.key))
    if sample[SAMPLE:]:
        text = Message(
            "These are the commonest findings in a sample of {sample:,} reports. Each is then counted in all of them.",
            sample=SAMPLE,
        )
    else:
        text = Message("These are the commonest of the {count:,} findings that the reports affirm.", count=len(names))
    return groups, [Notice(code="cut", text=text)] if sample[SAMPLE:] or names[top:] else []
