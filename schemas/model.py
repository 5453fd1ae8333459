"""What a model is, as data. An index version stores its spec, so every process makes the same vectors."""

import hashlib
import json
from dataclasses import asdict, dataclass
from typing import Literal

Pooling = Literal["cls", "mean", "cls+mean", "cls+centre", "projection"]
"""`cls+centre` is for vision transformers. `projection` is the output of a CLIP-style pair's own head."""

CpuRuntime = Literal["torch-fp32", "onnx-fp32", "onnx-int8"]


@dataclass(frozen=True, kw_only=True)
class TowerSpec:
    source: str
    """A hub name, or the absolute path of a folder in the transformers layout."""
    revision: str = ""
    """A hub commit, or a digest of the folder. `encoders.towers.pinned` fills it in."""
    pooling: Pooling = "mean"
    cpu_runtime: CpuRuntime = "torch-fp32"
    """The runtime and precision on a CPU. A GPU always runs torch, in half precision."""

    @property
    def fingerprint(self) -> str:
        """Equal fingerprints mean interchangeable vectors, provided that the revision is pinned."""
        return hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True, kw_only=True)
class TextSpec(TowerSpec):
    max_tokens: int = 128
    pad_to_max: bool = False
    """For models that were trained on padded text with no attention mask, as SigLIP was."""


@dataclass(frozen=True, kw_only=True)
class TaggerSpec(TextSpec):
    """A token classifier. Nothing is pooled: it gives each token's probability of each label."""


@dataclass(frozen=True, kw_only=True)
class ImageSpec(TowerSpec):
    size: int = 224
    fit: Literal["pad", "stretch"] = "pad"
    """How the whole picture becomes a square."""
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class ModelSpec:
    name: str
    text: TextSpec
    image: ImageSpec
    heads: str = ""
    """The object key of what training put on top of the towers, if anything."""

    @property
    def aligned(self) -> bool:
        """Whether the towers were trained together, so that a text's vector can be compared with an image's."""
        text, image = ((tower.source, tower.revision, tower.pooling) for tower in (self.text, self.image))
        return bool(self.heads) or (text == image and self.text.pooling == "projection")
