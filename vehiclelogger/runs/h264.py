"""The little of H.264's syntax that it takes to store a stream without decoding it (ITU-T H.264, 7.3 and Annex B)."""

import re
from collections.abc import Iterator

_START_CODE = b"\x00\x00\x00\x01"
_NAL_START = re.compile(b"\x00\x00\x01(?=.)", re.DOTALL)
_SLICE, _IDR_SLICE, _SPS, _PPS, _DELIMITER, _FILLER = 1, 5, 7, 8, 9, 12
_B_SLICE_TYPES = (1, 6)
# For each kind of parameter set: the byte at which its id begins, and how many ids there are.
_PARAMETER_IDS = {_SPS: (4, 32), _PPS: (1, 256)}
_MAX_PARAMETER_SET_BYTES = 16_384


class AccessUnits:
    """Makes one stream's pictures fit for a run. Senders often give SPS and PPS only once, or by another route."""

    def __init__(self) -> None:
        self._parameter_sets: dict[tuple[int, int], bytes] = {}
        self._is_decodable = False

    def normalise(self, annex_b: bytes) -> bytes | None:
        """One picture, with SPS and PPS if it is a keyframe.

        None for data that holds no picture, and for the pictures before the first keyframe that can be decoded.
        """
        units = [unit for unit in _nal_units(annex_b) if _kind(unit) not in (_DELIMITER, _FILLER)]
        for unit in units:
            self._remember(unit)
        first_slice = next((unit for unit in units if _kind(unit) in (_SLICE, _IDR_SLICE)), None)
        if first_slice is None:
            return None
        if _kind(first_slice) == _IDR_SLICE:
            self._is_decodable = {kind for kind, _ in self._parameter_sets} == {_SPS, _PPS}
            known = [unit for _, unit in sorted(self._parameter_sets.items())]
            units = known + [unit for unit in units if _kind(unit) not in _PARAMETER_IDS]
        return _START_CODE.join([b"", *units]) if self._is_decodable else None

    def _remember(self, unit: bytes) -> None:
        if _kind(unit) in _PARAMETER_IDS and len(unit) <= _MAX_PARAMETER_SET_BYTES:
            start, count = _PARAMETER_IDS[_kind(unit)]
            if (number := next(_numbers(unit[start : start + 4]), count)) < count:
                self._parameter_sets[_kind(unit), number] = unit


def is_keyframe(data: bytes) -> bool:
    head = _first_slice_head(data)
    return head is not None and _kind(head) == _IDR_SLICE


def is_b_frame(data: bytes) -> bool:
    numbers = _numbers((_first_slice_head(data) or b"")[1:])
    next(numbers, None)  # The slice's first macroblock comes before its type.
    return next(numbers, None) in _B_SLICE_TYPES


def _kind(unit: bytes) -> int:
    return unit[0] & 0x1F


def _nal_units(annex_b: bytes) -> list[bytes]:
    # No unit ends in a zero byte: those belong to the next start code, or are padding.
    return [unit for piece in annex_b.split(_START_CODE[1:])[1:] if (unit := piece.rstrip(b"\x00"))]


def _first_slice_head(annex_b: bytes) -> bytes | None:
    heads = (annex_b[start.end() : start.end() + 8] for start in _NAL_START.finditer(annex_b))
    return next((head for head in heads if _kind(head) in (_SLICE, _IDR_SLICE)), None)


def _numbers(data: bytes) -> Iterator[int]:
    """The Exp-Golomb codes at the start of a few bytes."""
    bits = "".join(f"{byte:08b}" for byte in data)
    while (zeros := bits.find("1")) >= 0 and len(bits) > 2 * zeros:
        yield int(bits[: 2 * zeros + 1], 2) - 1
        bits = bits[2 * zeros + 1 :]
