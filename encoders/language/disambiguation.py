"""Resolves words that have two senses. 增大 said of a nodule is a trend; said of the heart, it is a finding."""

from itertools import pairwise, takewhile

from encoders.language.lexicon_files import HEADS
from encoders.language.lexicon_index import Lexicon
from encoders.language.tokens import MEASURES, Token, ahead, behind, has

CHANGE = "altered form"
"""The parent of findings that say nothing without a site, such as enlargement."""
_ORGANS = {"site", "tissue"}
_OF_A_LANDMARK = {"modifier", "site", "zone", "side", "size", "article", "filler"}
_OF_A_SITE = {"larger": "enlargement", "smaller": "reduction", "borderline": "enlargement", "displaced": "displacement"}
_PARTS = {"base", "basal", "apex", "apical", "head", "neck", "基底", "基底部", "底部", "尖部", "中叶", "颈部"}
"""By themselves, these are the lung's, or the head and the neck."""
_FORMERLY = ("previously", "formerly", "prior", "previous", "from", "原", "此前", "前次", "上次", "由")
_EARLIER_STUDY = ("前片", "原", "前次", "上次", "此前")
_SHOWS = ("示", "显示", "提示", "shows", "show", "showed", "demonstrates", "demonstrate", "reveals", "reveal")
_TOWARDS = ("to", "toward", "towards", "向")
_STAGES = ("t1", "t2", "t3", "t4")
_DONE = ("postoperative change", "device", "biopsy")
_LARGE = ("large", "big", "大", "较大")


def disambiguate(lexicon: Lexicon, sentence: list[Token]) -> None:
    lesion_before = False
    for index, token in enumerate(sentence):
        if token.kind == "bound":
            _settle_bound(sentence, index)
        elif token.text in ("前", "后"):
            _settle_before_or_after(sentence, index)
        elif token.name in ("scan", "radiograph"):
            _settle_title(sentence, index)
        elif token.kind == "side" and any(other.text in _TOWARDS for other in sentence[max(index - 2, 0) : index]):
            _settle_direction(sentence, index)
        elif token.text in _STAGES:
            _settle_stage(lexicon, sentence, index)
        elif token.kind == "negation_after" and token.text.endswith("removed"):
            # An organ that has been removed was resected. A tube that has been removed is absent.
            if has(behind(sentence, index), {"site"}) and not has(behind(sentence, index), {"finding", "word"}):
                token.kind, token.name = "finding", "resection"
        elif token.text == "显示" and [other.text for other in sentence[index + 1 : index + 2]] == ["不清"]:
            _settle_unseen(sentence, index)
        elif token.text == "protocol":
            for other in behind(sentence, index):
                other.stance = "question" if other.kind in HEADS else other.stance
        elif token.name == "recommend":
            _settle_advice(lexicon, sentence, index)
        elif token.kind == "size":
            _settle_size(sentence, index)
        elif token.kind == "category":
            _settle_category(sentence, index)
        elif token.kind in ("landmark", "landmark_after"):
            _settle_landmark(sentence, index)
        elif token.name == "enlargement":
            if _is_growth(lexicon, behind(sentence, index), ahead(sentence, index), lesion_before):
                token.kind, token.name = "trend", "larger"
        elif token.name in _OF_A_SITE or token.text in _LARGE:
            _settle_size_of_site(sentence, index)
        elif token.text in _PARTS:
            _settle_part(lexicon, sentence, index)
        elif token.text == "瘤" and index and sentence[index - 1].text.endswith("动脉"):
            token.name = "aneurysm"
        elif token.kind == "finding" and lexicon.is_a(token.name, "postoperative change"):
            _settle_operated(lexicon, sentence, index)
        if token.kind == "trend" and index and _is_grading_adverb(sentence[index - 1]):
            sentence[index - 1].kind = "filler"
        lesion_before = lesion_before or is_lesion(lexicon, token)


def _settle_before_or_after(sentence: list[Token], index: int) -> None:
    """后 is a position in 后壁 and 椎间盘后突, and a time in 引流术后 and 增强后."""
    placed = has(sentence[index + 1 : index + 2], {"site", "zone", "finding"})
    if not placed or (index and sentence[index - 1].kind in ("finding", "feature", "word")):
        sentence[index].kind = "filler"


def _settle_unseen(sentence: list[Token], index: int) -> None:
    """What an earlier study showed, and is now 显示不清, is not seen. A margin that is 显示不清 is only blurred."""
    said = [token for token in sentence[:index] if token.kind not in ("filler", "comma", "verb")]
    if any(token.text in _EARLIER_STUDY for token in said) and has(said[-1:], {"finding", "size"}):
        sentence[index].kind, sentence[index].name = "negation", "no"
        sentence[index + 1].kind, sentence[index + 1].name = "seen", "seen"


def _settle_direction(sentence: list[Token], index: int) -> None:
    """What is displaced "to the right" is not on the right. Of a "left to right shift", the last side counts."""
    before, after = behind(sentence, index), ahead(sentence, index)
    sides = [token for token in before[-2:] if token.kind == "side"]
    if sides:
        sides[0].kind = "word"
    elif has(before, {"side"}) and not has(after[:2], {"site", "zone", "tissue"}):
        sentence[index].kind = "word"


def _settle_stage(lexicon: Lexicon, sentence: list[Token], index: int) -> None:
    """T3 is a vertebra and T2 a sequence, but not in "T3 rectal cancer"."""
    near = [token for token in sentence[max(index - 2, 0) : index + 3] if token.kind == "finding"]
    cancers = [token for token in near if lexicon.is_a(token.name, "cancer") and lexicon.home(token.name)]
    following = [token.kind for token in sentence[index + 1 : index + 2]]
    if (
        cancers
        and not lexicon.is_a(cancers[0].name, "metastasis")
        and following in ([], ["finding"], ["comma"], ["category"], ["bound"])
    ):
        sentence[index].kind, sentence[index].name = "category", sentence[index].text.upper()


def _settle_size(sentence: list[Token], index: int) -> None:
    """Not a finding's size: "increased by 3 mm", "2 cm from the pleura", "(was 5 mm)", "6 mm on the prior study"."""
    _settle_plus(sentence, index)
    token, before = sentence[index], behind(sentence, index)
    after = [other for other in ahead(sentence, index)[:4] if other.kind != "article"]
    last, following = (before[-1].text if before else ""), [other.text for other in after[:1]]
    is_change = last == "by" and has(before, {"trend"})
    is_distance = following == ["from"] and has(after[1:], {"site", "side", "zone"})
    is_bracketed = last == "was" and len(before) > 1 and before[-1].start - before[-2].end > 1
    if is_change or is_distance or is_bracketed or (following in (["on"], ["in"]) and has(after[1:2], {"earlier"})):
        token.kind = "word"


def _settle_title(sentence: list[Token], index: int) -> None:
    """The pelvis of 骨盆正位显示股骨颈骨折 and "CT of the pelvis shows" is only what was examined."""
    before, after = behind(sentence, index), ahead(sentence, index)
    if before and before[-1].name == "acute":
        # "The recent CT"
        before[-1].kind = "filler"
    said = [token for token in sentence[index + 1 : index + 9] if token.kind in ("verb", "link", "seen", *HEADS)]
    if said and said[0].text in _SHOWS and not has(before, HEADS | {"negation"}) and has(before + after, {"site"}):
        said[0].kind, said[0].name = "colon", ":"
    elif said and said[0].text == "提示" and not has(before, HEADS):
        said[0].kind, said[0].name = "verb", "is"


def _settle_advice(lexicon: Lexicon, sentence: list[Token], index: int) -> None:
    """An operation that is recommended has not been done."""
    for token in ahead(sentence, index) or behind(sentence, index):
        if token.kind == "finding" and any(lexicon.is_a(token.name, kind) for kind in _DONE):
            token.stance = "question"


def _settle_plus(sentence: list[Token], index: int) -> None:
    """ "PI-RADS 4+" and "10 mm+" mean that or more. "3 mm+4 mm" does not."""
    for plus in sentence[index + 1 : index + 2]:
        if (
            plus.text == "+"
            and plus.start == sentence[index].end
            and not has(sentence[index + 2 : index + 3], MEASURES)
        ):
            plus.kind, plus.name = "bound", "or more"


def _settle_category(sentence: list[Token], index: int) -> None:
    """ "Previously LR-5" and "downgraded from BI-RADS 4" give an earlier category."""
    _settle_plus(sentence, index)
    said = [token for token in behind(sentence, index) if token.kind in ("earlier", "category", "finding", "trend")]
    if said and said[-1].text in _FORMERLY and not (said[-1].text == "from" and sentence[0] is said[-1]):
        sentence[index].stance = "historical"


def _settle_part(lexicon: Lexicon, sentence: list[Token], index: int) -> None:
    """The "base of the tongue" is not the lung's, and 胆囊颈部 is not the neck."""
    token, after = sentence[index], ahead(sentence, index)
    owners = behind(sentence, index)[-1:]
    if after and after[0].text == "of":
        owners += [other for other in after[1:7] if other.kind == "site"][:1]
        if any(other.text == "gland" for other in after[1:4]):
            token.kind = "word"
    elif token.text in ("basal", "apical"):
        owners += after[:1]
    for owner in owners:
        implied = lexicon.home(owner.name) if owner.kind == "finding" and owner in after else ""
        site = owner.name if owner.kind == "site" else implied
        if (
            site
            and owner.text not in (*_PARTS, "cervical")
            and (lexicon.is_a(site, "heart") or not lexicon.is_a(site, "chest"))
        ):
            if lexicon.is_a(site, "heart") and token.text in ("apex", "apical"):
                token.name = "cardiac apex"
            else:
                token.kind = "word"


def _settle_operated(lexicon: Lexicon, sentence: list[Token], index: int) -> None:
    """The tumour of 肺癌术后 and "resection of a meningioma" is in the past. That of 术后复发 is not."""
    token, after = sentence[index], ahead(sentence, index)
    if token.han and "术后" in "".join(other.text for other in (token, *after[:1])):
        operated = behind(sentence, index)
    else:
        removed = lexicon.is_a(token.name, "resection") and any(other.text in ("of", "for") for other in after[:1])
        operated = after if removed else []
    if not any(other.name == "recurrence" for other in after):
        for other in operated:
            is_cause = other.kind == "finding" and not token.han and after[0].text == "for"
            if is_cause or (other.kind == "finding" and lexicon.is_a(other.name, "lesion")):
                other.stance = "historical"


def _is_grading_adverb(token: Token) -> bool:
    """ "Slightly larger" grades the change, not the finding."""
    return token.kind == "severity" and token.text.endswith(("ly", "略", "稍", "微", "度", "著"))


def is_lesion(lexicon: Lexicon, token: Token) -> bool:
    return token.kind == "finding" and not lexicon.is_a(token.name, CHANGE)


def _is_growth(lexicon: Lexicon, before: list[Token], after: list[Token], lesion_before: bool) -> bool:
    last = next((token for token in reversed(before) if token.kind in _ORGANS or token.kind == "finding"), None)
    if last:
        return is_lesion(lexicon, last) and (not has(after, _ORGANS) or has(after, {"preposition"}))
    if any(token.kind == "finding" and lexicon.is_a(token.name, "lesion") for token in after):
        return not has(after, {"verb", "tissue"})
    return lesion_before and not has(after, _ORGANS)


def _settle_size_of_site(sentence: list[Token], index: int) -> None:
    """In "the heart is large" and 肺容量减少, the word that elsewhere qualifies a finding is the finding."""
    token, before, after = sentence[index], behind(sentence, index), ahead(sentence, index)
    if token.text.startswith("improv") or has(before + after, {"finding", "feature", "normal", "descriptor"}):
        return
    said_of = before if has(before, _ORGANS) else after[:1]
    if has(said_of, _ORGANS) and not has(after[1:2], {"word"}) and not has(before[:1], {"preposition"}):
        concept = _OF_A_SITE.get(token.name, "enlargement")
        sentence.insert(index + 1, Token("finding", concept, token.text, token.start, token.end))
        compared = token.kind == "trend" and (has(before + after, {"earlier"}) or token.text.startswith("较前"))
        if not compared and token.name != "borderline":
            token.kind = "filler"


def _settle_landmark(sentence: list[Token], index: int) -> None:
    """In 距乳头2cm and "3 cm above the carina", the site is not the finding's and the size is a distance."""
    token, before, after = sentence[index], behind(sentence, index), ahead(sentence, index)
    if token.kind == "landmark_after":
        beside = before[-1:] if has(before[:-1], {"site"}) else []
    else:
        beside = list(takewhile(lambda other: other.kind in _OF_A_LANDMARK, after))
        # "Below the renal arteries the aorta is wide"
        beside = beside[
            : next(
                (
                    at
                    for at, (one, other) in enumerate(pairwise(beside), 1)
                    if one.kind == "site" and other.kind == "article"
                ),
                None,
            )
        ]
        beside += before[-1:] if has(before[-1:], {"size"}) and not token.han else []
    for other in beside:
        if other.kind in ("site", "zone", "size") or (other.kind == "side" and not token.han):
            other.kind = "word"
    token.kind = "preposition"


def _settle_bound(sentence: list[Token], index: int) -> None:
    """A bound needs a size beside it: "over the left lung" is a place."""
    token = sentence[index]
    beside = sentence[max(index - 1, 0) : index] if token.name.startswith("or ") else sentence[index + 1 : index + 3]
    if not has(beside, {*MEASURES, "category"}):
        token.kind = "preposition"
        if token.text in ("above", "below"):
            _settle_landmark(sentence, index)
        if token.text in ("larger than", "bigger than", "smaller than") and has(ahead(sentence, index), {"earlier"}):
            token.kind, token.name = "trend", "smaller" if token.text == "smaller than" else "larger"
