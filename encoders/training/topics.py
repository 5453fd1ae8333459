"""Topics are soft clusters of reports: two reports share them if they resemble the same other reports."""

from collections.abc import Mapping

import numpy as np

from encoders.training.features import unit

COUNT = 32
_BROADEST, _SHARPNESS, _MOST_ANCHORS = 16, 7.0, 1024


def space_of(terms: np.ndarray, directions: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
    """From the reports' TF-IDF rows, and their principal directions with the broadest first."""
    broadest = directions[:, :_BROADEST].copy()
    space = {"topic_directions": broadest, "topic_centre": terms.mean(0) @ broadest}
    space["topic_anchors"] = _placed(space, terms[random.permutation(len(terms))[:_MOST_ANCHORS]])
    axes = np.linalg.svd(_resemblance(space, terms), full_matrices=False).Vh[:COUNT].T
    return space | {"topic_axes": np.pad(axes, ((0, 0), (0, COUNT - axes.shape[1])))}


def of_terms(space: Mapping[str, np.ndarray], terms: np.ndarray) -> np.ndarray:
    return np.asarray(_resemblance(space, terms) @ space["topic_axes"])


def _placed(space: Mapping[str, np.ndarray], terms: np.ndarray) -> np.ndarray:
    return unit(terms @ space["topic_directions"] - space["topic_centre"])


def _resemblance(space: Mapping[str, np.ndarray], terms: np.ndarray) -> np.ndarray:
    return unit(np.exp(_SHARPNESS * (_placed(space, terms) @ space["topic_anchors"].T - 1)))
