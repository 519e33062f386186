"""Packets as columns over one buffer, and the headers that lie between the wire and IEEE 1722."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.tsn.addresses import UDP_PORT

Column = NDArray[np.int64]

AVTP, VLAN, SERVICE_VLAN, R_TAG, IPV4, IPV6 = 0x22F0, 0x8100, 0x88A8, 0xF1C1, 0x0800, 0x86DD
NO_COUNTER = -1

_SLACK = np.zeros(256, np.uint8)
_MAX_TAGS = 3
_UDP = 17


def padded(pieces: Sequence[NDArray[np.uint8]]) -> NDArray[np.uint8]:
    """A field is read from all packets at once and checked afterwards, so their buffer ends with bytes to spare."""
    return np.concatenate([*pieces, _SLACK])


@dataclass(frozen=True, eq=False)
class Packets:
    buffer: NDArray[np.uint8]
    start: Column
    end: Column
    time_ns: Column
    counter: Column
    """The low 16 bits of the sequence number in an R-TAG or before a UDP payload, or NO_COUNTER."""

    @classmethod
    def over(cls, buffer: NDArray[np.uint8], start: Column, end: Column, time_ns: Column) -> "Packets":
        return cls(buffer, start, end, time_ns, np.full(len(start), NO_COUNTER))

    @classmethod
    def none(cls) -> "Packets":
        return cls.over(_SLACK, *np.empty((3, 0), np.int64))

    @classmethod
    def join(cls, batches: Sequence["Packets"]) -> "Packets":
        batches = [batch for batch in batches if len(batch)]
        if len(batches) < 2:
            return batches[0] if batches else cls.none()
        pieces, columns, size = [], [], 0
        for batch in batches:
            first = int(batch.start.min())
            pieces.append(batch.buffer[first : batch.end.max()])
            columns.append((batch.start + (size - first), batch.end + (size - first), batch.time_ns, batch.counter))
            size += len(pieces[-1])
        return cls(padded(pieces), *map(np.concatenate, zip(*columns, strict=True)))

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Packets":
        return Packets(self.buffer, self.start[rows], self.end[rows], self.time_ns[rows], self.counter[rows])

    def by_arrival(self) -> "Packets":
        return self[np.argsort(self.time_ns, kind="stable")]

    def items(self, at: Column, dtype: str) -> NDArray[Any]:
        """What lies at each of these places in the buffer, aligned or not."""
        count = len(self.buffer) - np.dtype(dtype).itemsize + 1
        return np.ndarray((count,), dtype, self.buffer, strides=(1,))[at]

    def numbers(self, at: Column, dtype: str) -> Column:
        return self.items(at, dtype).astype(np.int64)


def from_ethernet(frames: Packets, *, type_at: int = 12, size: int = 14) -> Packets:
    """The IEEE 1722 packets among frames whose header has `size` bytes. Other traffic is left out."""
    kind, at = frames.items(frames.start + type_at, ">u2"), frames.start + size
    counter = frames.counter.copy()
    for _ in range(_MAX_TAGS):
        is_redundant = kind == R_TAG
        tagged = np.flatnonzero(is_redundant | (kind == VLAN) | (kind == SERVICE_VLAN))
        if not len(tagged):
            break
        counter[is_redundant] = frames.items(at[is_redundant] + 2, ">u2")
        at[tagged] += 4 + 2 * is_redundant[tagged]
        kind[tagged] = frames.items(at[tagged] - 2, ">u2")
    inner = replace(frames, start=at, counter=counter)
    is_whole = at <= frames.end
    is_raw = is_whole & (kind == AVTP)
    if is_raw.all():
        return inner
    return Packets.join([inner[is_raw], _from_ip(inner[is_whole & ((kind == IPV4) | (kind == IPV6))])]).by_arrival()


def from_udp(payloads: Packets) -> Packets:
    counter = np.where(payloads.counter == NO_COUNTER, payloads.numbers(payloads.start + 2, ">u2"), payloads.counter)
    return replace(payloads, start=np.minimum(payloads.start + 4, payloads.end), counter=counter)


def _from_ip(packets: Packets) -> Packets:
    start = packets.start
    first = packets.numbers(start, "u1")
    is_v4 = first >> 4 == 4
    is_udp = packets.items(start + np.where(is_v4, 9, 6), "u1") == _UDP
    is_later_fragment = is_v4 & (packets.items(start + 6, ">u2") & 0x1FFF != 0)
    header = start + np.where(is_v4, (first & 15) * 4, 40)
    port = packets.items(header + 2, ">u2")
    is_ours = is_udp & ~is_later_fragment & ((port == UDP_PORT) | (port == UDP_PORT + 1)) & (header + 8 <= packets.end)
    return from_udp(replace(packets, start=header + 8)[is_ours])
