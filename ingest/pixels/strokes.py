"""Where a picture could hold glyphs at all, so that the text detector need not look at the rest.

Scanners blur what they image, and text is drawn on afterwards: it is sharp both across and down.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ingest.pixels.render import Picture

_CELL = 8
_MARGIN = 12
_NETWORK_STRIDE = 32
_LARGEST_PATCH = 768
# A call to the detector costs as much as this many more pixels would.
_CALL_COST = 2500
# The second difference, in grey levels, that noise may reach.
_NOISE = 25
_SMOOTH, _MOST_GAIN = 16, 4
_NEIGHBOURHOOD = (11, 11)


class Patch(NamedTuple):
    top: int
    left: int
    height: int
    width: int


def sharpness_of(picture: Picture, gain: float = 1) -> NDArray[np.float32]:
    """How far the second difference exceeds noise around a pixel, in whichever direction has less.

    It is a mean over a neighbourhood, so it is given for every second row and column only.
    """
    both = np.minimum(_bends(picture, 2, 0, gain)[::2, ::2], _bends(picture, 0, 2, gain)[::2, ::2])
    return np.asarray(both.max(axis=2) if both.ndim == 3 else both, np.float32)


def patches_with_strokes(picture: Picture, sharpness: float, zoom: float = 1) -> list[Patch]:
    """Rectangles, on the picture enlarged by `zoom`, that cover with a margin all that is this sharp.

    Their sides suit the detector, and may overhang the picture.
    """
    places = np.argwhere(sharpness_of(picture, _gain(picture)) > sharpness) * (2 * zoom) // _CELL
    if not len(places):
        return []
    cells = np.zeros(places.max(axis=0).astype(int) + 1, bool)
    cells[*places.astype(int).T] = True
    return _cover(np.argwhere(cells) * _CELL)


def _gain(picture: Picture) -> float:
    """Faint text can be read on a smooth picture, such as a radiograph, so there a little counts for more."""
    bends = np.abs(np.diff(picture[::8].astype(np.int16), 2, axis=1))
    roughness = float(np.percentile(bends, 98)) if bends.size else _NOISE
    return float(np.clip(_SMOOTH / max(roughness, 1), 1, _MOST_GAIN))


def _bends(picture: Picture, across: int, down: int, gain: float) -> NDArray[np.float32]:
    bend = cv2.convertScaleAbs(cv2.Sobel(picture, cv2.CV_16S, across, down, ksize=1), alpha=gain)
    excess = np.maximum(bend, _NOISE) - _NOISE
    return np.asarray(cv2.boxFilter(excess, cv2.CV_32F, _NEIGHBOURHOOD), np.float32)


def _cover(cells: NDArray[np.intp]) -> list[Patch]:
    """One rectangle, or the covers of two halves, whichever is cheaper. Margins overlap where a line is split."""
    start, extent = cells.min(axis=0), np.ptp(cells, axis=0) + _CELL
    size = -(-(extent + 2 * _MARGIN) // _NETWORK_STRIDE) * _NETWORK_STRIDE
    whole = [Patch(*(start - (size - extent) // 2).tolist(), *size.tolist())]
    mostly_sharp = len(cells) * _CELL**2 > 0.4 * size.prod()
    if size.prod() <= 6 * _NETWORK_STRIDE**2 or (mostly_sharp and size.max() <= _LARGEST_PATCH):
        return whole
    first = _first_half(cells)
    halves = _cover(cells[first]) + _cover(cells[~first])
    return halves if size.max() > _LARGEST_PATCH or _cost(halves) < _cost(whole) else whole


def _first_half(cells: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Split at the widest empty band, or failing one, across the middle of the longer side."""
    lines = [np.unique(cells[:, axis]) for axis in (0, 1)]
    gaps = [np.diff(line, append=line[-1]) for line in lines]
    axis = int(gaps[1].max() > gaps[0].max())
    if gaps[axis].max() > 2 * _MARGIN:
        return np.asarray(cells[:, axis] <= lines[axis][gaps[axis].argmax()])
    axis = int(np.ptp(lines[1]) > np.ptp(lines[0]))
    return np.asarray(cells[:, axis] <= (lines[axis][0] + lines[axis][-1]) // 2)


def _cost(patches: list[Patch]) -> int:
    return sum(patch.height * patch.width + _CALL_COST for patch in patches)
