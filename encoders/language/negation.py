"""Marks tokens as negated, uncertain or historical. A cue covers a list, up to a contrast or a new statement."""

from encoders.language.lexicon_files import HEADS, SITES
from encoders.language.tokens import CONTENT, JOINERS, Stance, Token, ahead, behind, has

_FORWARD: dict[str, Stance] = {"negation": "absent", "doubt": "uncertain", "past": "historical", "question": "question"}
_BACKWARD: dict[str, Stance] = {"negation_after": "absent", "doubt_after": "uncertain", "past_after": "historical"}
_VERSUS = ("versus", "vs", "vs.")
_FITS = "consistent with"
_CUES = {*_FORWARD, *_BACKWARD, "not", "trend", "link"}
_THINGS = HEADS | {"word", "descriptor", "normal"}
_PARTICULARS = {"severity", "side", "trend", "size", "percent", "article"}


def mark_stances(sentence: list[Token]) -> None:
    covered = 0
    for index, token in enumerate(sentence):
        if "negative" in token.text and _is_negative_for(sentence, index):
            token.kind = "negation"
        if token.kind not in _CUES and token.text not in _VERSUS:
            continue
        if token.kind in ("negation", "not", "negation_after") and _denies_change(sentence, index):
            continue
        if token.stance == "question" and not _is_statement(behind(sentence, index)):
            continue
        if token.kind == "not":
            _negate_next(sentence, index)
        elif token.text in _VERSUS:
            for other in (*behind(sentence, index), *ahead(sentence, index)):
                other.stance = "uncertain" if other.stance == "present" else other.stance
        elif (token.probable and token.kind in ("doubt", "doubt_after")) or token.name == _FITS:
            _mark_favoured(sentence, index)
        elif token.kind == "doubt" and token.text.startswith("可能") and _is_favoured(sentence, index):
            continue
        elif token.kind in _BACKWARD:
            _mark_back(sentence, index, _BACKWARD[token.kind])
        elif token.kind == "trend" and token.name == "resolved":
            _mark_resolved(sentence, index)
        elif token.kind in _FORWARD and _looks_back(sentence, index):
            _mark_back(sentence, index, _FORWARD[token.kind])
        elif token.kind in _FORWARD and (index >= covered or token.kind == "negation"):
            covered = _mark_forward(sentence, index, _FORWARD[token.kind])


def _mark_favoured(sentence: list[Token], index: int) -> None:
    """The favoured diagnosis is present, marked probable. Of "likely A or B", each is only uncertain."""
    cue = sentence[index]
    if cue.stance != "present":
        return
    before = [token.stance for token in sentence]
    if cue.kind == "doubt_after" or _looks_back(sentence, index):
        _mark_back(sentence, index, "uncertain")
    else:
        _mark_forward(sentence, index, "uncertain")
    scope = [(token, old) for token, old in zip(sentence, before, strict=True) if token.stance != old]
    kinds = [token.kind for token, _ in scope if token.kind in HEADS | {"or", "word"}]
    several = "or" in kinds[1:-1]
    for token, old in scope:
        token.stance = "uncertain" if several and old == "present" else old
        token.probable = token.probable or (token.stance == "present" and token.kind in CONTENT)


def _is_favoured(sentence: list[Token], index: int) -> bool:
    """可能 takes nothing from the 考虑 before it."""
    return any(token.probable for token in sentence[max(index - 2, 0) : index])


def _is_negative_for(sentence: list[Token], index: int) -> bool:
    """ "A is negative for B" and "Negative study for B" deny B, and say nothing of A."""
    following = [token.text for token in ahead(sentence, index) if token.kind != "filler"]
    return "negative" in sentence[index].text.split() and sentence[index].kind != "word" and following[:1] == ["for"]


def _denies_change(sentence: list[Token], index: int) -> bool:
    """ "No change in B", "has not increased" and "not seen before" affirm the finding, and give its trend."""
    cue, after = sentence[index], ahead(sentence, index)
    telling = [token for token in after if token.kind in CONTENT - {"severity"} or token.name == "change"]
    if has(after, {"earlier"}) and has(after, {"seen"}) and not has(after, HEADS | {"trend"}) and not cue.han:
        cue.kind, cue.name = "trend", "new"
        return True
    if cue.kind == "negation_after" and has(behind(sentence, index)[-1:], {"trend"}):
        sentence[index - 1].name, cue.kind = "stable", "filler"
        return True
    if not telling or cue.kind == "negation_after":
        return False
    word = telling[0]
    if word.name != "change" and (word.kind != "trend" or word.name in ("new", "stable")):
        return False
    rest = after[after.index(word) + 1 :]
    qualifies_next = word.name != "change" and has(rest, HEADS) and not has(rest[:1], {"preposition"})
    if qualifies_next and not has(behind(sentence, index), HEADS):
        return False
    cue.kind, word.kind, word.name = "filler", "trend", "stable"
    for token in after[: after.index(word)]:
        token.kind = "filler"
    return True


def _negate_next(sentence: list[Token], index: int) -> None:
    for token in ahead(sentence, index):
        if token.kind in CONTENT and token.kind != "severity":
            token.stance = "absent"
            return


def _mark_resolved(sentence: list[Token], index: int) -> None:
    if has(ahead(sentence, index), HEADS | {"word"}) and not has(behind(sentence, index), HEADS):
        _mark_forward(sentence, index, "absent")
    else:
        _mark_back(sentence, index, "absent")


def _looks_back(sentence: list[Token], index: int) -> bool:
    """A cue with nothing after it speaks of what came before: "B is not seen", "B: no", B可能."""
    cue, after = sentence[index], ahead(sentence, index)
    following = sentence[index + 1 + len(after) :][:1]
    if not has(after, CONTENT):
        return (
            not following
            or following[0].kind in ("comma", "contrast")
            or (has(after, {"seen"}) and following[0].kind != "with")
        )
    seen_at = [token.kind for token in after if token.kind != "filler"][:2] == ["seen", "preposition"]
    return seen_at and not cue.han and has(behind(sentence, index), _THINGS) and not has(after, HEADS)


def _mark_forward(sentence: list[Token], index: int, stance: Stance) -> int:
    """Returns where the scope ends."""
    cue, named, aside = sentence[index], False, False
    for position in range(index + 1, len(sentence)):
        token = sentence[position]
        if token.kind in JOINERS:
            if _ends_scope(sentence, position, cue, stance, named):
                return position
            aside = False
        elif named and _returns_to_subject(sentence, position, index):
            return position
        elif named and token.name == "the" and sentence[position - 1].kind == "preposition":
            # "No calcification in the nodule" does not deny the nodule.
            aside = stance == "absent"
        if not (aside and token.kind in HEADS):
            token.stance = stance
        named = named or token.kind in HEADS or (token.kind == "word" and not token.han)
    return len(sentence)


def _returns_to_subject(sentence: list[Token], position: int, cue_at: int) -> bool:
    """ "The mass without calcification is larger", 没有气胸的胸腔积液."""
    if sentence[position].text == "的":
        return sentence[position - 1].kind in HEADS and has(ahead(sentence, position), {"finding"})
    return sentence[position].kind == "verb" and not sentence[position].han and has(behind(sentence, cue_at), HEADS)


def _ends_scope(sentence: list[Token], index: int, cue: Token, stance: Stance, named: bool) -> bool:
    joiner, after = sentence[index], ahead(sentence, index)
    if joiner.kind == "contrast":
        return True
    if joiner.kind == "with":
        return named and not joiner.han and stance in ("absent", "uncertain")
    if joiner.kind == "colon":
        return named
    if joiner.kind in ("link", "or") or joiner.text == "、":
        return False
    if stance == "question":
        return joiner.kind == "comma" and (cue.han or _is_statement(after))
    if joiner.kind == "and":
        return _is_statement(after) or (not cue.han and has(after[:1], _PARTICULARS - {"side"}))
    if any(token.name == "such as" for token in sentence[index + 1 : index + 2]):
        return False
    if named and has(sentence[index + 1 : index + 2], {"doubt", "link"}):
        return True
    if not after or not (named or cue.han):
        return False
    closer = _list_closer(sentence, index)
    if cue.han:
        return closer != "or" or has(after, {"verb", "seen", "doubt", "normal"})
    if closer == "or" or (stance == "uncertain" and not closer):
        return not closer
    return has(after, _PARTICULARS | {"verb", "normal"}) or (not closer and has(after, {"seen"}))


def _is_statement(tokens: list[Token]) -> bool:
    """It has a verb and says more than "is seen", which may be the end of a negated list."""
    kinds = [token.kind for token in tokens]
    return "verb" in kinds and (
        kinds[0] == "article" or has(tokens[kinds.index("verb") :], HEADS | {"normal", "trend"})
    )


def _list_closer(sentence: list[Token], index: int) -> str:
    """The "or" or "and" that closes the list which goes on at this comma, if it is one."""
    for token in sentence[index + 1 :]:
        if token.kind in ("or", "and") and token.text != "、":
            return token.kind
        if token.kind in ("verb", "contrast", "negation", "doubt", "link", "with", "normal"):
            break
    return ""


def _mark_back(sentence: list[Token], index: int, stance: Stance) -> None:
    listed = False
    while True:
        part = behind(sentence, index)
        for token in part:
            if token.stance == "present" or (stance == "absent" and token.stance != "question"):
                token.stance = stance
        index -= len(part) + 1
        if index < 0:
            return
        joiner = sentence[index]
        is_aside = joiner.text == "however" and not part
        if not listed and not has(part, CONTENT) and (joiner.kind in ("comma", "colon") or is_aside):
            continue
        if joiner.text == "which" and not has(part, HEADS | SITES | {"article"}):
            # "The nodule, which was seen before, has resolved."
            continue
        before = behind(sentence, index)
        listed = listed or joiner.kind in ("and", "or")
        goes_on = joiner.kind in ("and", "or") or (joiner.kind == "comma" and listed and not joiner.han)
        if not goes_on or has(before, {"verb", "seen", "normal"}):
            return
        if joiner.kind == "comma" and (has(before, _PARTICULARS) or any(token.han for token in before)):
            return
