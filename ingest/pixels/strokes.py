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
_NEIGHBOURHOOD = (11, 11)


class Patch(NamedTuple):
    top: int
    left: int
    height: int
    width: int


def patches_with_strokes(picture: Picture, sharpness: float, zoom: float = 1) -> list[Patch]:
    """Rectangles, on the picture enlarged by `zoom`, that cover with a margin all that is this sharp.

    Sharpness is the mean excess of the second difference over noise. The sides suit the detector, and may overhang.
    """
    # It is a mean over a neighbourhood, so every second pixel tells enough.
    sharp = np.minimum(_sharpness(picture, 2, 0)[::2, ::2], _sharpness(picture, 0, 2)[::2, ::2]) > sharpness
    places = np.argwhere(sharp.any(axis=2) if sharp.ndim == 3 else sharp) * (2 * zoom) // _CELL
    if not len(places):
        return []
    cells = np.zeros(places.max(axis=0).astype(int) + 1, bool)
    cells[*places.astype(int).T] = True
    return _cover(np.argwhere(cells) * _CELL)


def _sharpness(picture: Picture, across: int, down: int) -> NDArray[np.float32]:
    bend = cv2.convertScaleAbs(cv2.Sobel(picture, cv2.CV_16S, across, down, ksize=1))
    excess = np.maximum(bend, _NOISE) - _NOISE
    return np.asarray(cv2.boxFilter(excess, cv2.CV_32F, _NEIGHBOURHOOD), np.float32)


def _cover(cells: NDArray[np.intp]) -> list[Patch]:
    """One rectangle, or the covers of two halves, whichever is cheaper. Margins overlap where a line is split."""
    start, extent = cells.min(axis=0), np.ptp(cells, axis=0) + _CELL
    size = -(-(extent + 2 * _MARGIN) // _NETWORK_STRIDE) * _NETWORK_STRIDE
    whole = [Patch(*(start - (size - extent) // 2).tolist(), *size.tolist())]
    if size.max() <= 2 * _NETWORK_STRIDE:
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
