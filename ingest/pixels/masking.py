"""Finding burned-in text, whatever the header claims, and painting over it in the stored values."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from ingest.pixels import ocr
from ingest.pixels.documents import is_document
from ingest.pixels.frames import pixels_of
from ingest.pixels.lines import Line
from ingest.pixels.render import Picture, shown, stretched

_SHRINK = 0.4
_SMALLEST_VIEW = 96
_LIGHT_GROUND = 170
# Heights in pixels. A small mask costs little anatomy, so it needs less evidence.
_SMALL_LINE, _LARGEST_LONE_CHARACTER = 40, 80
# Bones and vessels read as these.
_PLAIN_SHAPES = "一二三十口日曰田山中上下八人入小大心工"
# In line heights: how far beyond its ends a line is followed, and the widest gap within one.
_REACH, _GAP = 4, 2
_PLAIN_GROUND = 24


def mask_text(frame: Dataset) -> Dataset | None:
    """Paint over the frame's text, in place. None if the frame is a document or a screen of text."""
    lines: list[Line] = []
    for view in _views(frame):
        pixels = pixels_of(frame).copy()
        for line in find_text(view):
            lines.append(line)
            line.paint_over(pixels)
        frame.PixelData = pixels.tobytes()
    return None if is_document(shown(frame), lines) else frame


def find_text(view: Picture) -> list[Line]:
    """The rectangles to paint over."""
    rest = view.copy()
    found: list[Line] = []
    for scale, sharpness, stroke in _looks(view):
        picture = _strokes_only(rest, stroke) if stroke else rest
        candidates = ocr.detect(picture, scale, sharpness)
        lines = [_followed(line, picture) for line in candidates if _is_text(line, rest, scale)]
        for line in lines:
            line.paint_over(rest)
        found += lines
    return found


def _views(frame: Dataset) -> Iterator[Picture]:
    """A window can hide text that another would show, so deep frames are also searched over their whole range."""
    yield shown(frame)
    if frame.SamplesPerPixel == 1 and (frame.BitsStored > 8 or "VOILUTSequence" in frame):
        yield stretched(frame)


def _looks(view: Picture) -> Iterator[tuple[float, float, int | None]]:
    """Each look's scale, the sharpness that draws it, and the widest stroke it keeps. They miss different lines."""
    yield 1, 4, None
    scale = _SHRINK
    while max(view.shape) * scale >= _SMALLEST_VIEW and min(view.shape[:2]) * scale >= 8:
        yield scale, 6, round(4.4 / scale)  # large or soft letters
        scale *= _SHRINK
    yield 1.5, 12, 7  # small letters over busy anatomy, and lines that touch


def _strokes_only(view: Picture, width: int) -> Picture:
    """The picture without anything broader than a stroke. Text is taken to be light, unless the ground is."""
    operation = cv2.MORPH_BLACKHAT if np.median(view[::8, ::8]) > _LIGHT_GROUND else cv2.MORPH_TOPHAT
    return np.asarray(cv2.morphologyEx(view, operation, np.ones((width, width), np.uint8)), np.uint8)


def _is_text(line: Line, view: Picture, scale: float) -> bool:
    """The detector takes teeth and vertebrae for words, and a whole head for a letter. Reading is surer, but slow."""
    if line.score < 0.45 or (line.aspect < 1.5 and (scale < 1 or line.height > _LARGEST_LONE_CHARACTER)):
        return False
    small = line.height <= _SMALL_LINE
    if line.score >= 0.8 and line.aspect >= (2 if small else 4):
        return True
    if small and line.score >= 0.93 and line.aspect >= 1.4:
        return True
    crop = line.crop(view)
    may_be_upside_down = line.score >= 0.7 and (abs(line.angle) > 45 or line.aspect >= 2)
    return _reads_as_text(crop, line) or (may_be_upside_down and _reads_as_text(np.rot90(crop, 2), line))


def _reads_as_text(crop: Picture, line: Line) -> bool:
    text, confidence = ocr.read(crop)
    letters = [character for character in text if character.isalnum()]
    if len(letters) == 1:
        # A lone letter or digit names nobody, and may mark a side. A lone Chinese character may be a surname.
        return confidence >= 0.8 and letters[0] >= "\u3400" and letters[0] not in _PLAIN_SHAPES
    plausible = (len(letters) >= 5 and line.aspect >= 2) or (line.height <= _SMALL_LINE and line.score >= 0.7)
    return bool(letters) and confidence >= (0.45 if plausible else 0.8)


def _followed(line: Line, view: Picture) -> Line:
    """The line to its true ends, with a margin. The detector loses it where the anatomy behind it changes."""
    for _ in range(4):
        reach = round(_REACH * line.height)
        strip = line.grown(reach, reach, higher=line.height / 3).crop(view)
        rows = slice(len(strip) // 4, -len(strip) // 4)
        if max(np.ptp(end, axis=(0, 1)).max() for end in (strip[rows, :reach], strip[rows, -reach:])) < _PLAIN_GROUND:
            break
        columns = ocr.text_along(strip)
        before, after = (_run_length(end, _GAP * line.height) for end in (columns[:reach][::-1], columns[-reach:]))
        line = line.grown(before, after)
        if max(before, after) < reach - line.height:
            break
    return line.grown(line.height / 2, line.height / 2, higher=2)


def _run_length(columns: NDArray[np.bool_], gap: float) -> int:
    """How far text goes on from the first column."""
    length = 0
    for column in np.flatnonzero(columns):
        if column - length > gap:
            break
        length = int(column) + 1
    return length
