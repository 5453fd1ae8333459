"""Turns text into sentences of tokens, each a term of the lexicon, a measure or an unknown word."""

import re
import unicodedata
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal

from encoders.language import levels, scales
from encoders.language.lexicon_files import CONCEPTS, Entry
from encoders.language.lexicon_index import Lexicon
from encoders.language.segmentation import segments, written_out
from encoders.language.words import HAN, PIECE, is_han, lemma, lemmas
from encoders.language.wrapping import wraps
from schemas.records.findings import Assertion

MAX_SENTENCE = 150
"""Tokens. A longer run is cut, which keeps the time linear whatever the rules look ahead for."""
JOINERS = frozenset({"contrast", "link", "with", "and", "or", "comma", "colon"})
MEASURES = frozenset({"size", "suv", "percent"})
CONTENT = CONCEPTS | MEASURES | {"word", "side", "severity", "trend", "normal", "category"}
_RELATIVE_SIDES = ("ipsilateral", "contralateral")
_OPPOSITE = {"left": "right", "right": "left"}
_REMEMBERED = 12
_STATEMENT_IN_BRACKETS = re.compile(rf"\([^)]{{0,20}}[为见有][{HAN}]{{3}}")
_RUNS_ON = JOINERS - {"colon"} | {"preposition", "article", "verb"}
_STOPS = frozenset(".;!。•\n")
_FAVOURING = {"likely": "doubt", "likely_after": "doubt_after"}
_ENDINGS = (
    (("itis",), "inflammation"),
    (("ectomy",), "resection"),
    (("otomy", "ostomy", "plasty", "desis", "pexy", "rrhaphy"), "postoperative change"),
)

Stance = Assertion | Literal["question"]


@dataclass(slots=True)
class Token:
    kind: str
    name: str
    text: str
    start: int
    end: int
    stance: Stance = "present"
    probable: bool = False
    """Of a cue: it favours a diagnosis. Of any other token: it is in the scope of such a cue."""

    han: bool = field(init=False)

    def __post_init__(self) -> None:
        self.han = not self.text.isascii() and (is_han(self.text) or is_han(self.text[-1]))

    @property
    def is_unknown(self) -> bool:
        return self.kind == "word" and not self.name


@dataclass(frozen=True)
class Source:
    """A text to read."""

    text: str
    folded: str
    is_query: bool = False
    """People type abbreviations in any case."""
    corrections: Mapping[str, str] = field(default_factory=dict)
    exam_sites: tuple[str, ...] = ()


def sentences(lexicon: Lexicon, source: Source, span: tuple[int, int]) -> Iterator[list[Token]]:
    wrapped, found = wraps(source.text, source.folded, span), PIECE.finditer(source.folded, *span)
    pieces = [piece for piece in found if piece.lastgroup != "placeholder" and piece.start() not in wrapped]
    earlier: deque[str] = deque(maxlen=_REMEMBERED)
    side = ""
    for sentence in _cut(source, _tokens(lexicon, source, pieces)):
        side = _with_relative_sides(sentence, side)
        yield _with_senses(lexicon, source, sentence, earlier) if has(sentence, {"abbreviation"}) else sentence
        earlier += [token.name for token in sentence if token.kind in ("site", "finding")]


def _with_relative_sides(sentence: list[Token], side: str) -> str:
    """Names the side that "ipsilateral" and 对侧 mean. Returns the side that was named last."""
    for token in sentence:
        if token.kind == "side":
            side = token.name
        elif token.name in _RELATIVE_SIDES and side in _OPPOSITE:
            token.kind, token.name = "side", side if token.name == "ipsilateral" else _OPPOSITE[side]
    return side


def _cut(source: Source, tokens: Iterable[Token]) -> Iterator[list[Token]]:
    sentence: list[Token] = []
    for token in tokens:
        if token.text == "\n" and sentence and (sentence[-1].kind in _RUNS_ON or sentence[-1].text.endswith(" of")):
            continue
        if sentence and _is_next_item(source, sentence[-1], token):
            yield sentence
            sentence = []
        if sentence and _opens_aside(source, sentence[-1], token):
            sentence.append(Token("comma", ",", ",", token.start, token.start))
        if token.kind != "stop":
            _append(sentence, token)
        if sentence and (token.kind == "stop" or token.text == "?" or len(sentence) >= MAX_SENTENCE):
            yield sentence
            sentence = []
    if sentence:
        yield sentence


def _opens_aside(source: Source, last: Token, token: Token) -> bool:
    """The bracket of 压缩骨折（T12为陈旧骨折）begins a statement of its own."""
    aside = source.folded[last.end : last.end + 1] == "(" and _STATEMENT_IN_BRACKETS.match(source.folded, last.end)
    return bool(aside) and last.kind == "finding" and token.start > last.end


def _is_next_item(source: Source, last: Token, token: Token) -> bool:
    """Chinese may set its diagnoses apart by a space alone: 考虑肝转移瘤 肝囊肿."""
    gap = source.folded[last.end : last.end + 1]
    if source.is_query or not last.han or not gap.isspace():
        return False
    opens = token.kind in ("site", "side") or (token.kind == "finding" and last.kind != "finding")
    opens = opens or (gap == "\n" and token.kind in ("word", "negation") and len(token.text) + len(last.text) > 2)
    closes = last.kind in ("finding", "feature", "doubt_after") or last.text == "可能"
    return token.start > last.end and closes and opens


def _tokens(lexicon: Lexicon, source: Source, pieces: list[re.Match[str]]) -> Iterator[Token]:
    folded = source.folded
    plain = [lexicon.usual_form(lemma(source.corrections.get(piece[0], piece[0]))) for piece in pieces]
    words = written_out(lexicon, plain)
    end = 0
    for first, last, entry in segments(lexicon, [word for word, _ in words]):
        if words[first][1] < 0:
            yield Token("and", "and", "、", end, end)
            continue
        piece = pieces[words[first][1]]
        start, end = piece.start(), max(pieces[words[last - 1][1]].end(), piece.end())
        token = Token("word", "", folded[start:end], start, end)
        if entry and (term := lexicon.ambiguous.get(tuple(word for word, _ in words[first:last]))):
            written = source.text[start:end]
            yield replace(
                token, kind="abbreviation", name=written.upper() if written.upper() in lexicon.abbreviations else term
            )
        elif piece.lastgroup == "word" and last == first + 1:
            yield from _word(lexicon, source, token, entry)
        elif entry:
            yield from _meant(lexicon, entry, token)
        elif piece.lastgroup in ("category", "tnm"):
            yield from (replace(token, kind="category", name=name) for name in scales.categories(piece[0]))
        elif piece.lastgroup == "levels":
            yield from _levels(token, folded[end : end + 2])
        elif piece.lastgroup == "ranks":
            yield from (replace(token, kind="modifier", name=name) for name in levels.ranks(piece[0]))
        elif piece.lastgroup != "mark":
            token.kind = piece.lastgroup if piece.lastgroup in MEASURES else "word"
            yield token
        elif piece[0] in _STOPS:
            yield Token("stop", "", piece[0], start, end)


def _levels(token: Token, following: str) -> list[Token]:
    listed: list[Token] = []
    for names in levels.levels(token.text, following):
        listed += [
            replace(token, kind="and", name="and", text="、"),
            *(replace(token, kind="site", name=n) for n in names),
        ]
    return listed[1:] or [token]


def _meant(lexicon: Lexicon, entry: Entry, token: Token) -> list[Token]:
    several = entry.kind in ("shorthand", "abbreviation")
    parts = [lexicon.entries[name] for name in entry.parents] if several else [entry]
    text, start, end = token.text, token.start, token.end
    return [
        Token(_FAVOURING.get(part.kind, part.kind), part.name, text, start, end, probable=part.kind in _FAVOURING)
        for part in parts
    ]


def _word(lexicon: Lexicon, source: Source, token: Token, entry: Entry | None) -> list[Token]:
    """One English word: an abbreviation, a term, a form of one, or unknown."""
    if source.is_query and source.folded[token.end : token.end + 1] == "*":
        return [replace(token, text=f"{token.text}*", end=token.end + 1)]
    written = source.text[token.start : token.end]
    written = written if written.isascii() else unicodedata.normalize("NFKC", written)
    if source.is_query and not entry and written not in lexicon.abbreviations:
        written = lexicon.spelling(token.text) or lexicon.spelling(token.text.removesuffix("s"))
    senses = lexicon.abbreviations.get(written) or lexicon.abbreviations.get(written.removesuffix("s"))
    if senses and not (entry and _is_shouted(source.text, token)):
        return [replace(token, kind="abbreviation", name=written if written in lexicon.abbreviations else written[:-1])]
    if entry := entry or lexicon.inflected(token.text):
        return _meant(lexicon, entry, token)
    if source.is_query or len(token.text) < 8:
        return [token]
    return [token, *(replace(token, kind="finding", name=kind) for ends, kind in _ENDINGS if token.text.endswith(ends))]


def _is_shouted(text: str, token: Token) -> bool:
    """In a report that is all in capitals, ALL is no leukaemia."""
    return text[max(token.start - 12, 0) : token.end + 12].isupper()


def _with_senses(lexicon: Lexicon, source: Source, sentence: list[Token], earlier: Iterable[str]) -> list[Token]:
    """An ambiguous word takes the sense that its sentence supports, or the examination, or the text before it."""
    names = [token.name for token in sentence if token.kind in CONCEPTS]
    contexts = [
        {outer for name in some for own in (name, lexicon.home(name)) if own for outer in lexicon.lineage(own)}
        for some in (names, source.exam_sites, earlier)
    ]
    settled: list[Token] = []
    for token in sentence:
        if token.kind != "abbreviation":
            settled.append(token)
            continue
        senses = lexicon.abbreviations[token.name]
        fitting = [sense for known in contexts for sense in senses if known.intersection(sense.usual)]
        fitting += [sense for sense in senses if sense.kind != "abbreviation" or not sense.usual]
        fitting += senses if source.is_query and len(senses) == 1 and source.text[token.start].isupper() else []
        settled += _meant(lexicon, fitting[0], token) if fitting else [replace(token, kind="word", name="")]
    return settled


def _append(sentence: list[Token], token: Token) -> None:
    """Chinese has no spaces, so unknown characters in a row are one word."""
    last = sentence[-1] if sentence else None
    unknown = last and last.is_unknown and token.is_unknown
    if last and unknown and last.end == token.start and last.han and token.han and len(last.text) < MAX_SENTENCE:
        last.text, last.end = last.text + token.text, token.end
    else:
        sentence.append(token)


@lru_cache(maxsize=20_000)
def parts_of(lexicon: Lexicon, term: str) -> list[Token]:
    """The shorter terms and the words that a term is made of. None for a term of one word. Do not change them."""
    words = lemmas(term)
    parts: list[Token] = []
    for start, end, entry in segments(lexicon, words, longest=len(words) - 1) if words[1:] else ():
        token = Token("word", "", ("" if is_han(words[start]) else " ").join(words[start:end]), start, end)
        entry = entry or lexicon.inflected(token.text)
        for part in _meant(lexicon, entry, token) if entry else [token]:
            _append(parts, part)
    return parts


def ahead(sentence: list[Token], index: int) -> list[Token]:
    """The tokens after this one, up to the next joiner."""
    end = index + 1
    while end < len(sentence) and sentence[end].kind not in JOINERS:
        end += 1
    return sentence[index + 1 : end]


def behind(sentence: list[Token], index: int) -> list[Token]:
    """The tokens before this one, back to the last joiner."""
    start = index
    while start > 0 and sentence[start - 1].kind not in JOINERS:
        start -= 1
    return sentence[start:index]


def has(tokens: list[Token], kinds: frozenset[str] | set[str]) -> bool:
    for token in tokens:  # noqa: SIM110  # The reader's innermost loop, and twice as fast as any().
        if token.kind in kinds:
            return True
    return False
