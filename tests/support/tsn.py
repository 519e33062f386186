"""IEEE 1722 traffic for tests, benchmarks and soaks."""

import struct

import numpy as np

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.profile import Profile
from vehiclelogger.tsn.listener import Listener
from vehiclelogger.tsn.packets import Packets, from_ethernet, padded
from vehiclelogger.tsn.routes import ProfileRoutes
from vehiclelogger.units import NS_PER_MS, NS_PER_S

GATEWAYS = [0x0200_0000_0010_0000 + (bus << 16) + bus for bus in range(4)]
CAMERA = 0x0200_0000_0020_0009
SATURATED_HZ = 9000
"""Frames of 8 bytes that fill a 1 Mbit/s bus."""


def numbered_frames(first, count, *, epoch_ns=0):
    """A stretch of a saturated bus. Each frame's first four bytes hold its number."""
    numbers = np.arange(first, first + count)
    time_ns = epoch_ns + numbers * NS_PER_S // SATURATED_HZ
    data = np.stack([numbers, numbers // 64 * (numbers % 64)], axis=1).astype("<u4").view(np.uint8)
    zeros = np.zeros(count, np.uint8)
    return CanFrames("", time_ns, time_ns, zeros, (0x100 + numbers % 64).astype(np.uint32), zeros, zeros + 8, data)


def numbers_in(frames):
    return frames.data[:, :4].copy().view("<u4")[:, 0]


def gateway_sections(count=4):
    """Each bus has a talker of its own, and each talker calls its bus 0."""
    return "".join(
        f'can.bus{bus} = {{interface = "tsn", channel = "{stream:016x}/0", number = {bus}}}\n'
        for bus, stream in enumerate(GATEWAYS[:count])
    )


def listener_of(**sections):
    return Listener(ProfileRoutes(Profile.model_validate(sections)))


def packets_of(frames, times_ms):
    sizes = np.array([len(frame) for frame in frames], np.int64)
    buffer = padded([np.frombuffer(b"".join(frames), np.uint8)])
    time_ns = np.rint(np.broadcast_to(times_ms, len(frames)) * NS_PER_MS).astype(np.int64)
    return from_ethernet(Packets.over(buffer, sizes.cumsum() - sizes, sizes.cumsum(), time_ns))


def pcap_of(timed_frames, *, link=1, order="<"):
    """From (nanoseconds, frame)."""
    records = (
        struct.pack(f"{order}4I", *divmod(time_ns, NS_PER_S), len(frame), len(frame)) + frame
        for time_ns, frame in timed_frames
    )
    return struct.pack(f"{order}IHH4I", 0xA1B23C4D, 2, 4, 0, 0, 65535, link) + b"".join(records)
