"""What a check says."""

from dataclasses import dataclass
from typing import Literal

MAX_LISTENING_S = 90

Verdict = Literal["ok", "warning", "failed", "not checked"]


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Verdict
    text: str
    """One line: what was seen and, unless all is well, what to do."""
