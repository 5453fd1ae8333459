"""Finding burned-in text, whatever the header claims, and painting over it in the stored values."""

from itertools import count, takewhile
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from ingest.pixels import ocr
from ingest.pixels.documents import is_document
from ingest.pixels.evidence import is_text
from ingest.pixels.frames import pixels_of
from ingest.pixels.lines import Line
from ingest.pixels.render import Picture, shown, stretched

_SHRINK = 0.4
_SMALLEST_VIEW = 96
_LIGHT_GROUND = 170
# In line heights: how far beyond its ends a line is followed, and the widest gap within one.
_REACH, _GAP = 4, 2
_PLAIN_GROUND = 24


class _Look(NamedTuple):
    scale: float
    sharpness: float
    """How sharp a place must be to draw the detector."""
    stroke: int | None = None
    """Whatever is broader than this many pixels is taken away first."""


def mask_text(frame: Dataset) -> Dataset | None:
    """Paint over the frame's text, in place. None if the frame is a document or a screen of text."""
    looks = _looks(frame.Rows, frame.Columns)
    if frame.SamplesPerPixel == 3 or (frame.BitsStored == 8 and "VOILUTSequence" not in frame):
        lines = _mask(frame, shown(frame), looks)
    else:
        # The window can hide text, and the whole range can leave it too faint. Noise in a narrow window is
        # slow to search, but text there is stark, so one quick look will do.
        lines = _mask(frame, stretched(frame, spare=0.01), looks) + _mask(frame, shown(frame), [_Look(1, 12)])
    return None if is_document(shown(frame), lines) else frame


def _looks(rows: int, columns: int) -> list[_Look]:
    """Each finds lines that the others miss."""
    scales = (_SHRINK**step for step in count(1))
    useful = takewhile(lambda s: max(rows, columns) * s >= _SMALLEST_VIEW and min(rows, columns) * s >= 8, scales)
    for_large_or_soft_letters = [_Look(scale, 6, round(4.4 / scale)) for scale in useful]
    for_small_letters_over_anatomy = _Look(1.5, 12, 7)
    return [_Look(1, 4), *for_large_or_soft_letters, for_small_letters_over_anatomy]


def _mask(frame: Dataset, view: Picture, looks: list[_Look]) -> list[Line]:
    pixels, view = pixels_of(frame).copy(), view.copy()
    painted = []
    for look in looks:
        picture = _strokes_only(view, look.stroke) if look.stroke else view
        candidates = ocr.detect(picture, look.scale, look.sharpness)
        lines = [_followed(line, picture) for line in candidates if is_text(line, view, look.scale)]
        for line in lines:
            line.paint_over(pixels)
            line.paint_over(view)
        painted += lines
    frame.PixelData = pixels.tobytes()
    return painted


def _strokes_only(view: Picture, width: int) -> Picture:
    """The picture without anything broader than a stroke. Text is taken to be light, unless the ground is."""
    operation = cv2.MORPH_BLACKHAT if np.median(view[::8, ::8]) > _LIGHT_GROUND else cv2.MORPH_TOPHAT
    return np.asarray(cv2.morphologyEx(view, operation, np.ones((width, width), np.uint8)), np.uint8)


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
