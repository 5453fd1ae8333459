"""The re-ranker's cross-attention. It is written once for torch, which trains it, and numpy, which serves it."""

from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np

WIDTH = 64
_MOST_TOKENS = 12


def padded(studies: Sequence[np.ndarray]) -> np.ndarray:
    """Studies x vectors x width, with zeros where a study has fewer."""
    most = min(max(map(len, studies)), _MOST_TOKENS)
    return np.stack([np.pad(each[:most], ((0, most - len(each[:most])), (0, 0))) for each in studies])


def attend(library: ModuleType, weights: Mapping[str, Any], images: Any, passages: Any) -> Any:
    """Each picture attends to a report's passages. The fits, from -1 to 1, are image studies x reports."""
    has_image, has_passage = (abs(each).sum(-1) > 0 for each in (images, passages))
    seen = (images - weights["image_centre"]) @ weights["image"]
    said = (passages - weights["text_centre"]) @ weights["text"]
    logits = library.einsum("aih,bph->abip", seen @ weights["query"], said @ weights["key"]) / WIDTH**0.5
    attention = library.exp(5 * library.tanh(logits / 5)) * has_passage[None, :, None]
    attention = attention / attention.sum(-1)[..., None]
    fits = library.tanh((attention * library.einsum("aih,bph->abip", seen, said)).sum(-1) / WIDTH**0.5)
    return (fits * has_image[:, None]).sum(-1) / has_image.sum(-1)[:, None]
