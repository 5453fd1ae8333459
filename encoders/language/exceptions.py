"""What a phrase leaves out of its finding: "metastasis not in the liver", "tumour other than meningioma"."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, product
from math import prod

from encoders.language import tags
from encoders.language.lexicon_files import HEADS, SITES
from encoders.language.lexicon_index import Lexicon
from encoders.language.tokens import CONTENT, JOINERS, Token, has
from schemas.records.findings import Clause
from schemas.records.statements import AnyOf, Condition, Pattern, Without

_OF_ANY = ("except", "except for", "other than", "apart from", "aside from", "besides")
_OF_PLACES = ("not", "excluding", "outside")
"""Before a finding, these deny it in the whole report."""
_PLACES = SITES | {"side"}


@dataclass(frozen=True)
class Exceptions:
    items: tuple[list[Token], ...] = ()
    """A statement is left out if it has every word of some item."""

    @property
    def ways(self) -> int:
        return prod(map(len, self.items))

    def applied(self, condition: Condition) -> Condition:
        if not self.items or isinstance(condition, Without):
            return condition
        if not isinstance(condition, Pattern):
            return type(condition)(tuple(map(self.applied, condition.parts)))
        lacking = product(*(map(_tag, item) for item in self.items))
        return AnyOf(tuple(replace(condition, forbids=(*condition.forbids, *each)) for each in lacking))

    def clauses(self, lexicon: Lexicon) -> Iterator[Clause]:
        for item in self.items:
            entries = [lexicon.entries[token.name] for token in item]
            labels = " ".join(entry.name for entry in entries), "".join(entry.label_zh for entry in entries)
            yield Clause("words", item[0].start, item[-1].end, *labels, wanted=False)


def _tag(token: Token) -> str:
    return (tags.site if token.kind in SITES else tags.concept if token.kind in HEADS else tags.quality)(token.name)


def without_exceptions(sentence: list[Token]) -> tuple[list[Token], Exceptions]:
    """Takes off the exceptions with which the sentence ends."""
    for index, cue in enumerate(sentence):
        before, after = sentence[:index], sentence[index + 1 :]
        if cue.text not in (*_OF_ANY, *_OF_PLACES) or not has(before, HEADS):
            continue
        kinds = {token.kind for token in after} & CONTENT
        allowed = _PLACES | HEADS | {"descriptor", "severity"} if cue.text in _OF_ANY else _PLACES
        if kinds and kinds <= allowed and not has(after, {"with", "negation", "contrast"}):
            runs = (run for _, run in groupby(after, lambda token: token.kind in JOINERS))
            items = ([token for token in run if token.kind in CONTENT] for run in runs)
            return before, Exceptions(tuple(filter(None, items)))
    return sentence, Exceptions()
