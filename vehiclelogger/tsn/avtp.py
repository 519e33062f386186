"""The headers of IEEE 1722, and its 32-bit time stamps."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.tsn.packets import Column, Packets

CVF, TSCF, NTSCF = 0x03, 0x05, 0x82
NTSCF_BYTES, STREAM_HEADER_BYTES = 12, 24
STREAM_VALID, TIME_VALID = 0x80, 0x01
STAMP_PERIOD_NS = 2**32


def well_formed(packets: Packets) -> tuple[Packets, Packets]:
    """The sound packets of the subtypes that we read, cut to their stated length, and the unsound ones."""
    word = packets.numbers(packets.start, ">u4")
    subtype, size = word >> 24, packets.end - packets.start
    is_ntscf = subtype == NTSCF
    is_ours = is_ntscf | (subtype == TSCF) | (subtype == CVF) | (size == 0)
    stream_data = packets.numbers(packets.start + 20, ">u2")
    stated = np.where(is_ntscf, NTSCF_BYTES + (word >> 8 & 0x7FF), STREAM_HEADER_BYTES + stream_data)
    is_sound = is_ours & (word >> 20 & 7 == 0) & (stated <= size)
    return replace(packets, end=packets.start + stated)[is_sound], packets[is_ours & ~is_sound]


def subtypes(packets: Packets) -> NDArray[np.uint8]:
    return packets.buffer[packets.start]


def stream_ids(packets: Packets) -> NDArray[np.uint64]:
    return packets.items(packets.start + 4, ">u8").astype(np.uint64)


def sequence_numbers(packets: Packets) -> Column:
    return packets.numbers(packets.start + 2 + (subtypes(packets) == NTSCF), "u1")


def nearest(difference: Column, period: int) -> Column:
    """The difference of two counters that wrap, as the shortest way from one to the other."""
    return (difference + period // 2 & period - 1) - period // 2


class Unwrapper:
    """Extends a talker's 32-bit stamps. Arrivals tell how often they have wrapped, so a pause does no harm.

    The result may be a whole number of periods from the talker's own time: 32 bits do not say how many.
    """

    def __init__(self) -> None:
        self._lead_ns = 0

    def unwrap(self, low_bits: Column, time_ns: Column) -> Column:
        leads_ns = self._lead_ns + nearest(low_bits - time_ns - self._lead_ns, STAMP_PERIOD_NS)
        # All follow the first, or a lead near half a period would fall now on one side and now on the other.
        leads_ns = leads_ns[0] + nearest(leads_ns - leads_ns[0], STAMP_PERIOD_NS)
        self._lead_ns = int(leads_ns[-1])
        stamp_ns: Column = time_ns + leads_ns
        return stamp_ns
