"""Key images: choosing frames, decoding them, masking burned-in text and rendering."""

import os

# ONNX Runtime reports to its makers unless this is set before it is imported (see its Privacy.md).
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
