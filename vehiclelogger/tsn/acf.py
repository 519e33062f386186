"""The ACF CAN and CAN-brief messages of NTSCF and TSCF packets, as columns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.canbus.frames import CLASSIC_WIDTH, FD_WIDTH, CanFrames, Flag
from vehiclelogger.tsn import avtp
from vehiclelogger.tsn.packets import Column, Packets

CAN, CAN_BRIEF = 1, 2
STAMP_VALID = 0x20
FLAG_BITS = {Flag.REMOTE: 16, Flag.EXTENDED: 8, Flag.BITRATE_SWITCH: 4, Flag.FD: 2, Flag.ERROR_STATE: 1}

_FLAGS = np.array([sum(flag for flag, bit in FLAG_BITS.items() if bits & bit) for bits in range(32)], np.uint8)
_KEEP = (np.arange(FD_WIDTH) < np.arange(FD_WIDTH + 1)[:, None]) * np.uint8(255)
_LATEST_STAMP_NS = 2**62


@dataclass(frozen=True, eq=False)
class Parsed:
    frames: CanFrames
    """Their `bus` is the talker's bus id."""
    is_stamped: NDArray[np.bool_]
    has_own_stamps: bool
    malformed: int


def parse(packets: Packets, unwrapper: avtp.Unwrapper | None) -> Parsed:
    """A packet with one impossible message is dropped whole. With no `unwrapper`, packets' stamps are not used."""
    is_timed = avtp.subtypes(packets) == avtp.TSCF
    first = packets.start + np.where(is_timed, avtp.STREAM_HEADER_BYTES, avtp.NTSCF_BYTES)
    at, owner, is_broken = _messages(packets, first)
    word = packets.numbers(at, ">u4")
    is_can = (word >> 25 == CAN) | (word >> 25 == CAN_BRIEF)
    if not is_can.all():
        at, owner, word = at[is_can], owner[is_can], word[is_can]
    is_full = word >> 25 == CAN
    header = 8 + 8 * is_full
    length = (word >> 14 & 0x7FC) - header - (word >> 14 & 3)
    flags = _FLAGS[word >> 8 & 31]
    identifier = packets.items(at + header - 4, ">u4") & np.uint32(0x1FFF_FFFF)
    is_impossible = (length < 0) | (length > np.where(flags & int(Flag.FD), FD_WIDTH, CLASSIC_WIDTH))
    is_broken[owner[is_impossible | ((identifier > 0x7FF) & (flags & int(Flag.EXTENDED) == 0))]] = True
    length[is_impossible] = 0

    time_ns, own_ns = packets.time_ns[owner], packets.numbers(at + 4, ">i8")
    is_stamped = is_full & (word >> 8 & STAMP_VALID != 0) & (own_ns >= 0) & (own_ns < _LATEST_STAMP_NS)
    stamp_ns = np.where(is_stamped, own_ns, time_ns)
    # A packet's stamp counts only where the messages bear none: the two are not on one scale.
    has_time = is_timed & ~is_broken & (packets.buffer[packets.start + 1] & avtp.TIME_VALID != 0)
    has_own_stamps = bool(is_stamped.any())
    if unwrapper and has_time.any() and not has_own_stamps:
        is_stamped = has_time[owner]
        if is_stamped.any():
            low_bits = packets.numbers(packets.start[owner[is_stamped]] + 12, ">u4")
            stamp_ns[is_stamped] = unwrapper.unwrap(low_bits, time_ns[is_stamped])

    width = FD_WIDTH if length.max(initial=0) > CLASSIC_WIDTH else CLASSIC_WIDTH
    data = packets.items(at + header, f"V{width}").view(np.uint8).reshape(-1, width)
    data &= _KEEP[:, :width].take(np.where(flags & int(Flag.REMOTE), 0, length), axis=0)
    bus = (word & 31).astype(np.uint8)
    frames = CanFrames("", time_ns, stamp_ns, bus, identifier, flags, length.astype(np.uint8), data)
    if is_broken.any():
        frames, is_stamped = frames[~is_broken[owner]], is_stamped[~is_broken[owner]]
    return Parsed(frames, is_stamped, has_own_stamps, int(is_broken.sum()))


def _sizes(packets: Packets, at: Column) -> Column:
    return (packets.numbers(at, ">u2") & 0x1FF) * 4


def _messages(packets: Packets, first: Column) -> tuple[Column, Column, NDArray[np.bool_]]:
    """Where each message starts, the packet that holds it, and the packets whose messages do not add up."""
    is_broken = np.zeros(len(packets), bool)
    # Usually a packet's messages are all of one size, and one look confirms it.
    size = np.maximum(_sizes(packets, first), 4)
    count, rest = np.divmod(packets.end - first, size)
    if not rest.any():
        owner = np.repeat(np.arange(len(packets)), count)
        sizes = size[owner]
        at = (first - (count.cumsum() - count) * size)[owner] + np.arange(len(owner)) * sizes
        if (_sizes(packets, at) == sizes).all():
            return at, owner, is_broken
    rows = np.flatnonzero(first < packets.end)
    at, places, owners = first[rows], [], []
    while len(rows):
        after, end = at + _sizes(packets, at), packets.end[rows]
        is_sound = (after > at) & (after <= end)
        is_broken[rows[~is_sound]] = True
        places.append(at[is_sound])
        owners.append(rows[is_sound])
        goes_on = is_sound & (after < end)
        at, rows = after[goes_on], rows[goes_on]
    owner = np.concatenate(owners)
    order = np.argsort(owner, kind="stable")
    return np.concatenate(places)[order], owner[order], is_broken
