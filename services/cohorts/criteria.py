"""The phrases of a findings filter, each as a condition on a report's statements."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from encoders.language import Language
from schemas.api.search import PHRASE_LISTS, CountedClause, Filters, FindingFilters, Growth
from schemas.errors import BadQuery
from schemas.records.findings import Assertion
from schemas.records.statements import AllOf, AnyOf, Condition, Pattern, Phrase, Without
from schemas.study_filter import IN_IMPRESSION, PROBABLE

MAX_PATTERNS, MAX_TAGS = 600, 3000
"""In one findings filter. SQLite takes 1,000 conditions in a row and 32,766 values."""


@dataclass(frozen=True)
class Criterion:
    field: str
    """Where the phrase stands in `filters`, such as `findings.present`."""
    text: str
    phrase: Phrase
    condition: Condition
    """Every pattern of it names its assertion."""


def _asking(condition: Condition, assertions: Sequence[Assertion], probable: bool, impression_only: bool) -> Condition:
    """The condition, for statements of these assertions. What it excludes is excluded even if only probable."""
    if isinstance(condition, Pattern):
        needs = (*condition.needs, (IN_IMPRESSION,)) if impression_only else condition.needs
        forbids = condition.forbids if probable else (*condition.forbids, PROBABLE)
        wanted = [condition.assertion] if condition.assertion else assertions
        patterns = tuple(replace(condition, needs=needs, forbids=forbids, assertion=each) for each in wanted)
        return patterns[0] if len(patterns) == 1 else AnyOf(patterns)
    if isinstance(condition, Without):
        excluded: Sequence[Assertion] = assertions if "absent" in assertions else ["present", *assertions]
        return Without(_asking(condition.part, list(dict.fromkeys(excluded)), True, impression_only))
    parts = [_asking(part, assertions, probable, impression_only) for part in condition.parts]
    # Alternatives that stand side by side take one look at the index.
    flat = (each for part in parts for each in (part.parts if isinstance(part, type(condition)) else [part]))
    return type(condition)(tuple(flat))


def _patterns(condition: Condition) -> list[Pattern]:
    if isinstance(condition, Pattern):
        return [condition]
    parts = [condition.part] if isinstance(condition, Without) else condition.parts
    return [pattern for part in parts for pattern in _patterns(part)]


def _condition(name: str, phrase: Phrase, options: FindingFilters) -> Condition:
    def asking(condition: Condition, *assertions: Assertion, probable: bool = True) -> Condition:
        return _asking(condition, assertions, probable, options.impression_only)

    if name == "present":
        also: list[Assertion] = ["uncertain"] if options.include_uncertain else []
        return asking(phrase.affirmed, "present", *also, probable=options.include_probable)
    affirmed = asking(phrase.affirmed, "present")
    if name == "not_affirmed":
        return Without(affirmed)
    stated = asking(phrase.denied, "absent") if name == "negated" else asking(phrase.affirmed, "uncertain")
    # A phrase that names its own assertion, as "possible pneumonia" may, would otherwise exclude itself.
    return stated if stated == affirmed else AllOf((stated, Without(affirmed)))


def criteria_of(language: Language, findings: FindingFilters, field: str = "findings") -> list[Criterion]:
    criteria, patterns, tags = [], 0, 0
    for name in PHRASE_LISTS:
        given = getattr(findings, name)
        for text in dict.fromkeys(given):
            try:
                phrase = language.read_phrase(text)
            except BadQuery as error:
                refusal = BadQuery("filters." + field + "." + name, str(error))
                raise refusal.at_entry(given.index(text) + 1, len(given)) from None
            criteria.append(Criterion(f"{field}.{name}", text, phrase, _condition(name, phrase, findings)))
            own = _patterns(criteria[-1].condition)
            patterns += len(own)
            tags += sum(len(each.forbids) + sum(map(len, each.needs)) for each in own)
            if patterns > MAX_PATTERNS or tags > MAX_TAGS:
                raise BadQuery(
                    "filters." + field,
                    "Together, the phrases can be met in more than {limit} ways, or by more than {terms:,} terms. "
                    "Split the cohort.",
                    limit=MAX_PATTERNS,
                    terms=MAX_TAGS,
                )
    return criteria


def growth_criteria(language: Language, growth: Growth) -> tuple[Criterion, Criterion]:
    """The lesion as this study measures it, and as the earlier one does."""
    anything = Phrase(AllOf(()), AllOf(()), ())
    try:
        phrase = language.read_phrase(growth.finding) if growth.finding else anything
    except BadQuery as error:
        raise BadQuery("filters.growth.finding", str(error)) from None
    text, condition = growth.finding or "", _asking(phrase.affirmed, ["present"], True, False)
    return Criterion("growth.finding", text, phrase, condition), Criterion("growth.earlier", text, anything, AllOf(()))


def all_criteria(language: Language, filters: Filters) -> list[Criterion]:
    """Those for the study itself, then those for the patient's other studies."""
    others = [(f"{name}.findings", other.findings) for name, other in filters.other_studies.items()]
    return [
        each
        for field, given in [("findings", filters.findings), *others]
        for each in criteria_of(language, given, field)
    ] + [*(growth_criteria(language, filters.growth) if filters.growth else ())]


def understood(criteria: Sequence[Criterion]) -> list[CountedClause]:
    return [
        CountedClause(**vars(clause), field=each.field, phrase=each.text, as_text=each.phrase.as_text)
        for each in criteria
        for clause in each.phrase.understood
    ]
