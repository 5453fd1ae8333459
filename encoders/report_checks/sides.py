"""Left in the findings and right in the impression. Findings are compared, and so are words, which need no lexicon."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from encoders.report_checks.text import MOST_COMPARED, ReportText, are_alike, is_affirmed, share_a_place
from encoders.sentences import Sentence
from schemas.records.findings import Finding
from schemas.records.report_flags import ReportFlag

_OTHER = {"left": "right", "right": "left"}
_SIDE = re.compile(
    r"(?P<both>\b(?:bilateral\w*|both|bi(?:basal|basilar|apical|frontal)|(?:left|right) (?:and|or) (?:left|right))\b"
    r"|双|两[侧肺肾乳上下]|(?<![a-z\d]{2})左[、及和]?右(?=[^,。;]{2}))|左右|(?:left|right)[ -]to[ -](?:left|right)"
    r"|(?P<left>\b(?:left|lt)\b|(?<![^ :])(?<!\d )l(?= [a-z]{3})|左)"
    r"|(?P<right>\b(?:right|rt)\b|(?<![^ :])r(?= [a-z]{3})|右)"
)
_WORSE = re.compile(
    r"\b(left|right)(?: side)? (?:is )?(?:\w+ly )?(?:(?:greater|worse|larger|more(?: \w+)?) than|>) (?:on )?(?:the )?"
    r"(left|right)\b|(左|右)[一-鿿]{0,2}(?:为[著甚主]|较[著重])"
)
_NAMED = re.compile(r"(?:[ -]sided?\b|侧)?[ -]*(?:(upper|middle|lower)\b ?)?([a-z]{3,}|[一-鿿]{2})?")
_WORD = re.compile(r"(?<![a-z])(?!right|there|these|which|within|would|could)([a-z]{5})|(?=([一-鿿]{2}))")
_NOT_PAIRED = re.compile(
    r"[ -]*(?:sided )?(?:atri|ventric|heart|cardiac|anterior desc|circumflex|coronary|main|now|aortic)|[心房室冠前回]"
)
_IN_THE_BACKGROUND = re.compile("[侧肺]{0,2}纹理")
_DENIES = re.compile(r"\b(?:no|not|normal|unremarkable|clear)\b|未见|正常")
_STEM = 5
_LINKING = frozenset(["and", "the", "with", "than", "greater", "may", "which", "are", "was", "has", "for", "without"])


class _Mention(NamedTuple):
    side: str
    name: str
    """The beginning of a word that follows it, or nothing."""
    start: int
    end: int


def _mentions(sentences: Sequence[Sentence]) -> Iterator[_Mention]:
    """ "Left lower lobe" is both a left lower and a left lobe."""
    for sentence in sentences:
        for found in (each for each in _SIDE.finditer(sentence.text) if each.lastgroup):
            named = _NAMED.match(sentence.text, found.end())
            names = [name[:_STEM] for name in (named.groups() if named else ()) if name and name not in _LINKING]
            start, end = sentence.start + found.start(), sentence.start + (named if named and names else found).end()
            yield from (_Mention(str(found.lastgroup), name, start, end) for name in names or [""])


def _flag(text: ReportText, described: _Mention | Finding, concluded: _Mention | Finding) -> ReportFlag:
    first, second = (text.quote(each.start, each.end) for each in (described, concluded))
    return ReportFlag("side", concluded.concept if isinstance(concluded, Finding) else "", first, second)


def _opposite(concluded: Finding, described: Sequence[Finding], summary: Sequence[Finding]) -> Finding | None:
    """What the findings describe on the other side, if they describe nothing like it on this one."""
    facing = [each for each in described if each.side == _OTHER[str(concluded.side)]]
    own = [each for each in described if each.side in (concluded.side, "bilateral")]
    if any(are_alike(concluded, each) for each in own):
        return None
    has_support = any(share_a_place(concluded, each) or not (each.sites and concluded.sites) for each in own)
    # An opacity may be concluded to be pneumonia, so the same organ is enough where its own side has nothing.
    alike = [each for each in facing if are_alike(concluded, each)]
    candidates = alike or [each for each in facing if share_a_place(concluded, each) and not has_support]
    for each in candidates:
        is_summed_up = any(one.side in (each.side, "bilateral") and are_alike(one, each) for one in summary)
        if not is_summed_up or (alike and not has_support):
            return each
    return None


def _by_findings(text: ReportText, findings: Sequence[Finding]) -> Iterator[ReportFlag]:
    described, summary = (
        [each for each in findings if each.section == name and each.side and is_affirmed(each)][:MOST_COMPARED]
        for name in ("findings", "impression")
    )
    for each in summary:
        other = _opposite(each, described, summary) if each.side in _OTHER else None
        # Where one clause names both sides, the reader may have given a finding the wrong one.
        if other and each.side not in {found.lastgroup for found in _SIDE.finditer(text.clause(other))}:
            yield _flag(text, other, each)


def _by_next_word(text: ReportText) -> Iterator[ReportFlag]:
    """A word that has only the other side in the findings."""
    described, summary = (list(_mentions(text.of_section(name))) for name in ("findings", "impression"))
    first = {(each.side, each.name): each for each in reversed(described)}
    sides, concluded = {each.side for each in described}, {(each.side, each.name) for each in summary}
    for each in summary:
        if each.name and (facing := (_OTHER.get(each.side, ""), each.name)) in first:
            is_borne_out = first.keys() & {(each.side, each.name), ("both", each.name)}
            if not (is_borne_out or (facing in concluded and sides & {each.side, "both"})):
                yield _flag(text, first[facing], each)


def _by_likeness(text: ReportText) -> Iterator[ReportFlag]:
    """A sentence of one side whose words are found only in sentences of the other."""

    def sided(section: str) -> list[tuple[list[_Mention], set[tuple[str, str]]]]:
        sentences = text.of_section(section)[:MOST_COMPARED]
        return [(found, {*_WORD.findall(each.text)}) for each in sentences if (found := [*_mentions([each])])]

    described = sided("findings")
    for mentions, words in sided("impression"):
        alike = [(len(words & other), found) for found, other in described if words & other]
        sides = {each.side for _, found in alike for each in found}
        if len({each.side for each in mentions}) == 1 and sides == {_OTHER.get(mentions[0].side)}:
            shared, found = max(alike)
            if shared > 1 or len(described) == 1:
                yield _flag(text, found[0], mentions[0])


def _by_the_only_side(text: ReportText) -> Iterator[ReportFlag]:
    """The findings speak of one side alone, and the impression of the other alone, in whatever words."""

    def sided(section: str) -> list[_Mention]:
        return [
            _Mention(found.lastgroup, "", each.start + found.start(), each.start + found.end())
            for each in text.of_section(section)
            for found in _SIDE.finditer(each.text)
            if found.lastgroup
            and not _NOT_PAIRED.match(each.text, found.end())
            and not _IN_THE_BACKGROUND.match(each.text, found.end())
        ]

    described, summary = sided("findings"), sided("impression")
    if summary and {each.side for each in described} == {_OTHER.get(each.side) for each in summary} != {*_OTHER}:
        flag = _flag(text, described[0], summary[0])
        if flag.second and not _DENIES.search(text.folded, flag.second.start, flag.second.end):
            yield flag


def _by_the_worse_side(text: ReportText) -> Iterator[ReportFlag]:
    def worse(section: str) -> Iterator[_Mention]:
        for sentence in text.of_section(section):
            for found in _WORSE.finditer(sentence.text):
                side = found[1] or ("left" if found[3] == "左" else "right")
                yield _Mention(side, found[2] or "", sentence.start + found.start(), sentence.start + found.end())

    described = {each.side: each for each in worse("findings")}
    for each in worse("impression"):
        if described and (each.side not in described or each.side == each.name):
            yield _flag(text, next(iter(described.values())), each)


def side_conflicts(text: ReportText, findings: Sequence[Finding]) -> list[ReportFlag]:
    """One for each sentence of the impression at most. A flag that marks the side's own word is the clearer."""
    flags = [*_by_the_worse_side(text), *_by_next_word(text), *_by_likeness(text), *_by_findings(text, findings)]
    flags = flags or [*_by_the_only_side(text)]
    by_sentence = {flag.second.start: flag for flag in reversed(flags) if flag.second}
    return [by_sentence[start] for start in sorted(by_sentence)]
