"""Everything that runs in a car, and the formats that leave it."""

import os

__version__ = "0.1.0"

# ONNX Runtime reads this once, as it loads, and reports home without it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
