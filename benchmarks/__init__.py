"""The commands behind docs/measurements.md."""

import sys

COMMAND = [sys.executable, "-m", "cudnn_conformance"]
