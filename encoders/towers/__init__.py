"""The text tower and the image tower. Importing this package imports neither torch nor ONNX Runtime."""

from encoders.towers.image import ImageTower
from encoders.towers.text import TextTower
from encoders.towers.weights import pinned

__all__ = ["ImageTower", "TextTower", "pinned"]
