"""The imaging that one sentence asks for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from encoders.recommendations import wording
from encoders.recommendations.intervals import Interval, intervals

_NEAR = 60
_HAN = re.compile("[一-鿿]")
_COMMA = re.compile(r",|\(|\)| - |\band (?=no\b)")


@dataclass(frozen=True)
class Request:
    modalities: tuple[str, ...]
    interval: Interval | None
    conditional: bool
    exam: str
    """The words around the modality, which may name a body part."""


def _piece(text: str, at: int) -> tuple[int, int]:
    """The stretch between commas."""
    cuts = [0, *(comma.end() for comma in _COMMA.finditer(text)), len(text)]
    return max(cut for cut in cuts if cut <= at), min(cut for cut in cuts if cut > at)


def _is_wanted(text: str, mention: re.Match[str]) -> bool:
    """It is not refused, nor an examination that has been done, nor a visit to a doctor."""
    start, end = _piece(text, mention.start())
    before = text[max(mention.start() - _NEAR, start) : mention.start()]
    if asking := [*wording.ASKS_FOR_NEXT.finditer(before)]:
        before = before[asking[-1].start() :]
    piece = re.sub(r"\b(?:if|unless|when|since|because)\b.*?(?=$|\b(?:then|recommend|consider)\b)", "", text[start:end])
    if wording.REFUSES.search(piece) or wording.ALREADY_ASKED.search(piece):
        return False
    if wording.PAST_BEFORE.search(before) or wording.PAST_AFTER.match(text, mention.end()):
        return False
    is_clinical = wording.CLINICAL_BEFORE.search(before) or wording.CLINICAL_AFTER.match(text, mention.end())
    return bool(mention.lastgroup) or not is_clinical


def _is_an_order(text: str, wait: Interval) -> bool:
    """ "CT in 6 months" and 半年后复查 need no verb. 肺癌术后3个月复查 is why the patient came."""
    before, words = text[: wait.start], text[wait.start : wait.end]
    if words.isascii():
        is_rhythm = re.search("annual|every|once|twice|ly$|next|tomorrow", words)
        ends_a_note = wording.EXAM.search(before[-25:]) and not text[wait.end :].strip(" .)")
        return bool(is_rhythm or ends_a_note or wording.LEADS_TO_A_WAIT.search(before))
    return not wording.TREATED.search(before) and bool(wording.FOLLOWS_A_WAIT.match(text, wait.end))


def _asked_from(text: str, waits: list[Interval]) -> int | None:
    """From where on the examinations that the text names are asked for."""
    if wording.ASKS_FOR_EITHER.search(text):
        return 0
    cues = wording.ASKS_FOR_NEXT.finditer(text)
    places = [_piece(text, cue.start())[0] if cue["adverb"] else cue.start() for cue in cues]
    orders = [order.end() - 1 for order in wording.BEGINS_A_REQUEST.finditer(text)]
    orders += [wait.start for wait in waits if _is_an_order(text, wait)]
    starts = (_piece(text, at)[0] if _HAN.search(text) else 0 for at in orders)
    ordered = [start for start in starts if not wording.DESCRIBES.search(text, max(start, min(orders)))]
    return min(places + ordered, default=None)


def _alternatives(text: str, mentions: list[re.Match[str]]) -> list[list[re.Match[str]]]:
    """ "CT or MRI" is one request, and "mammogram and ultrasound" two."""
    groups = [[mentions[0]]]
    for index, mention in enumerate(mentions[1:]):
        between = text[mentions[index].end() : mention.start()]
        is_listed = between.strip() in (",", "、") and wording.JOINS_ALTERNATIVES.search(text[mention.end() :])
        if is_listed or wording.JOINS_ALTERNATIVES.search(between) or mention.lastgroup == groups[-1][-1].lastgroup:
            groups[-1].append(mention)
        else:
            groups.append([mention])
    return groups


def _exam_words(text: str, group: list[re.Match[str]], since: int, until: int) -> str:
    since = max(since, _piece(text, group[0].start())[0])
    lead = [*wording.ASKS_FOR_NEXT.finditer(text, since, group[0].start())]
    purpose = wording.PURPOSE.search(text, group[-1].end(), until)
    return text[lead[-1].end() if lead else since : purpose.start() if purpose else until]


def _step(text: str, asked_from: int, waits: list[Interval], conditional: bool) -> Iterator[Request]:
    named, unnamed = (
        [each for each in words.finditer(text, asked_from) if _is_wanted(text, each)]
        for words in (wording.EXAM, wording.SOME_IMAGING)
    )
    # "Follow-up CT shows no change" is about the CT.
    unnamed = [each for each in unnamed if not wording.EXAM.match(text, each.end() + text.startswith(" ", each.end()))]
    if not (named or unnamed):
        return
    groups = _alternatives(text, named) if named else [unnamed]
    waits = [wait for wait in waits if wait.end > _piece(text, min(asked_from, len(text) - 1))[0]]
    for index, group in enumerate(groups):
        since = groups[index - 1][-1].end() if index else 0
        until = groups[index + 1][0].start() if groups[index + 1 :] else len(text)
        first, last = _piece(text, group[0].start())
        beside = [each for each in waits if first <= each.start < last]
        wait = waits[index] if len(waits) == len(groups) else next(iter(beside or waits), None)
        # In "MRI now, and CT in 6 months" the wait is the second's alone.
        if wait and wait.start > until and re.search(r",|\bnow\b", text[group[-1].end() : until]):
            wait = None
        modalities = tuple(dict.fromkeys(each.lastgroup for each in group if each.lastgroup))
        is_optional = bool(wording.HEDGE.search(text, asked_from) and not (wait or wording.INSISTS.search(text)))
        yield Request(modalities, wait, conditional or is_optional, _exam_words(text, group, since, until))


def is_a_title(sentence: str) -> bool:
    """Of a report's opening: "Annual screening mammogram", "6-month follow-up CT"."""
    is_asking = wording.ASKS_FOR_NEXT.search(sentence) or wording.ASKS_FOR_EITHER.search(sentence)
    return sentence.isascii() and not is_asking and [wait.start for wait in intervals(sentence)] == [0]


def requests(sentence: str, under_heading: bool = False) -> list[Request]:
    """Of a folded sentence. Under the heading "Recommendation", naming an examination is asking for it."""
    found: list[Request] = []
    for clause in filter(str.strip, wording.CLAUSE_END.split(wording.QUOTATION.sub(" ", sentence))):
        is_asking, conditional, earlier = under_heading, False, len(found)
        for text in filter(str.strip, wording.NEXT_STEP.split(clause)):
            waits, conditional = intervals(text), conditional or bool(wording.CONDITION.search(text))
            asked_from = 0 if is_asking else _asked_from(text, waits)
            if asked_from is None:
                continue
            is_asking, step = True, list(_step(text, asked_from, waits, conditional))
            if found[earlier:] and waits and not any(each.modalities for each in step):
                # "CT at 6 months, then at 18 months."
                is_refused = wording.REFUSES.search(text)
                step = [] if is_refused else [replace(found[-1], interval=waits[0], conditional=conditional)]
            found += step
    return found
