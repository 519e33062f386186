"""One thing that is wrong with a run."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["note", "warning", "bad"]
"""A run that has only notes is clean."""


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: Severity
    text: str
    start_s: float | None = None
    """None if it concerns the whole run."""
    end_s: float | None = None
