"""Judges an exported bundle, through the car's own runtime, on driving that it never learnt from."""

from pipelines.gate.measuring import Measurement, measure
from pipelines.gate.verdict import judge

__all__ = ["Measurement", "judge", "measure"]
