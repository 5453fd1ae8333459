"""Whether a detected line is text. The detector takes ribs and teeth for words, and a whole head for a letter.

Reading a line is the surest test and the slowest, so it is kept for the doubtful ones.
The thresholds come from looking at what benchmarks/masking.py misses and over-masks.
"""

import numpy as np

from ingest.pixels import ocr
from ingest.pixels.lines import Line
from ingest.pixels.render import Picture
from ingest.pixels.strokes import sharpness_of

# Heights in pixels. A small mask costs little anatomy, so it needs less evidence.
_SMALL_LINE, _LARGEST_LONE_CHARACTER = 40, 80
_CRISP = 5
_EDGES_OF_A_WORD = 6
# What bones and vessels read as.
_PLAIN_SHAPES = frozenset("0OoCcDQ81Il一二三四十口日曰田山中上下八人入小大心工")
_FIRST_IDEOGRAPH = "\u3400"


def is_text(line: Line, view: Picture, scale: float) -> bool:
    """`scale` is that of the look which found the line."""
    if line.score < 0.45 or (line.aspect < 1.5 and (scale < 1 or line.height > _LARGEST_LONE_CHARACTER)):
        return False
    crop = line.crop(view)
    crisp = bool(np.percentile(sharpness_of(crop), 60) >= _CRISP)
    if line.angle % 90 == 0 and _is_beyond_doubt(line, crisp) and _edges_along(crop) >= _EDGES_OF_A_WORD:
        return True
    if not crisp and line.score < 0.75 and line.aspect < 2.5:
        return False
    may_be_upside_down = line.score >= 0.7 and (abs(line.angle) > 45 or line.aspect >= 2)
    turns = (crop, np.rot90(crop, 2)) if may_be_upside_down else (crop,)
    return any(_is_legible(*ocr.read(turn), line, crisp) for turn in turns)


def _is_beyond_doubt(line: Line, crisp: bool) -> bool:
    if line.height > _SMALL_LINE:
        return crisp and line.score >= 0.8 and line.aspect >= 3
    if crisp:
        return line.aspect >= (1.4 if line.score >= 0.93 else 2) and line.score >= 0.8
    return line.angle == 0 and line.score >= 0.9 and line.aspect >= 2.5


def _edges_along(crop: Picture) -> int:
    """How often light and dark take turns along the line: many times in a word, twice in a bar or a rim."""
    middle = crop[len(crop) // 3 : len(crop) - len(crop) // 3].astype(np.int16)
    steps = np.diff(middle.sum(axis=2) if middle.ndim == 3 else middle, axis=1)
    strong = np.abs(steps).max(initial=0) / 5
    return max(int(np.count_nonzero(np.diff(np.sign(row[np.abs(row) > strong]), prepend=0))) for row in steps)


def _is_legible(text: str, confidence: float, line: Line, crisp: bool) -> bool:
    letters = [character for character in text if character.isalnum()]
    telling = set(letters) - _PLAIN_SHAPES
    if len(letters) == 1:
        # A lone letter or digit names nobody, and may mark a side. A lone Chinese character may be a surname.
        return confidence >= (0.8 if crisp else 0.9) and any(letter >= _FIRST_IDEOGRAPH for letter in telling)
    if (len(telling) >= (4 if crisp else 6) and line.aspect >= 2) or (
        crisp and line.height <= _SMALL_LINE and line.score >= 0.7
    ):
        return confidence >= 0.45 and bool(letters)
    if crisp or len(telling) >= 2:
        return confidence >= 0.75 and bool(letters)
    return confidence >= 0.9 and (len(letters) >= 5 or any(letter >= _FIRST_IDEOGRAPH for letter in telling))
