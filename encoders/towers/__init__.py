"""The text tower and the image tower. Importing this package imports neither torch nor ONNX Runtime."""

import os

from encoders.towers.image import ImageTower
from encoders.towers.text import TextTower
from encoders.towers.weights import pinned

# ONNX Runtime's official builds report to their maker unless this is set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = ["ImageTower", "TextTower", "pinned"]
