"""What SAE J1939 adds to CAN: ids that name a parameter group, and raw values that stand for no value."""

import re
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from cantools.database.can import Signal

SOURCE_ADDRESS = 0xFF
_FIRST_BROADCAST_FORMAT = 0xF0

# By a parameter's bits. Above lie "error", "not available" and, from a byte up, reserved codes.
_HIGHEST_VALID = {2: 1, 3: 5, 4: 13, 8: 0xFA, 10: 0x3FA} | {bits: (0xFB << bits - 8) - 1 for bits in range(12, 33, 4)}
_NO_VALUE = re.compile(r"error|avail|\bs?n/?a\b|reserved|invalid|not.?(used|supp)|care|no.?action", re.IGNORECASE)


def group_numbers(ids: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Each id's PGN: without priority and source address, and without the destination of a PDU1 frame."""
    group = ids >> 8 & 0x3FFFF
    return np.where(group >> 8 & 0xFF < _FIRST_BROADCAST_FORMAT, group & 0x3FF00, group)


class ValidRange:
    """The raw values that are readings. A code that the DBC names as a state, such as a gear's Park, is one."""

    def __init__(self, signal: "Signal") -> None:
        self._highest = _HIGHEST_VALID[signal.length]
        named = signal.choices.items() if signal.choices else ()
        self._states = [code for code, text in named if code > self._highest and not _NO_VALUE.search(str(text))]

    @classmethod
    def of(cls, signal: "Signal") -> "ValidRange | None":
        """J1939 has such codes for unsigned parameters of its own sizes only."""
        return cls(signal) if signal.length in _HIGHEST_VALID and not (signal.is_signed or signal.is_float) else None

    def holds(self, raw: NDArray[Any]) -> NDArray[np.bool_]:
        valid: NDArray[np.bool_] = raw <= self._highest
        return valid | np.isin(raw, self._states) if self._states else valid
