"""The frames of a pcap or pcapng file (the IETF's draft-ietf-opsawg-pcap and -pcapng)."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from vehiclelogger.tsn.packets import Column, Packets, from_ethernet, padded
from vehiclelogger.units import NS_PER_S

# Each magic number's byte order, and nanoseconds to a tick.
_PCAP = {b"\xd4\xc3\xb2\xa1": ("<", 1000), b"\xa1\xb2\xc3\xd4": (">", 1000)}
_PCAP |= {b"\x4d\x3c\xb2\xa1": ("<", 1), b"\xa1\xb2\x3c\x4d": (">", 1)}
_SECTION = b"\n\r\r\n"
_INTERFACE, _PACKET, _RESOLUTION_OPTION, _OFFSET_OPTION = 1, 6, 9, 14
# Where the EtherType lies, and the header's size: Ethernet, and the two forms of Linux's `any` device.
_LINKS = {1: (12, 14), 113: (14, 16), 276: (0, 20)}
_READ_BYTES, _MAX_RECORD_BYTES, _MAX_INTERFACES = 2**22, 2**24, 256
_LATEST_S = 2**32


def is_capture(head: bytes) -> bool:
    return head[:4] in _PCAP or (head[:4] == _SECTION and head[8:12] in (b"\x1a\x2b\x3c\x4d", b"\x4d\x3c\x2b\x1a"))


@dataclass(frozen=True)
class _Interface:
    link: int
    ticks_per_s: int
    offset_s: int = 0


class Capture:
    """Iterating gives the IEEE 1722 packets, some megabytes at a time. It ends at a record that is cut or damaged."""

    def __init__(self, file: BinaryIO) -> None:
        self.damaged_at: int | None = None
        self.unsound = 0
        """Records with an impossible length, interface or time."""
        self.foreign_links: set[int] = set()
        self._file, self._order = file, "<"
        self._interfaces: list[_Interface] = []

    def __iter__(self) -> Iterator[Packets]:
        data = self._file.read(24)
        if is_pcap := data[:4] in _PCAP and len(data) == 24:
            self._order, tick_ns = _PCAP[data[:4]]
            link = struct.unpack_from(self._order + "I", data, 20)[0] & 0xFFFF
            self._interfaces, data = [_Interface(link, NS_PER_S // tick_ns)], b""
        while True:
            data += (more := self._file.read(_READ_BYTES))
            batches, used = self._pcap(data) if is_pcap else self._pcapng(data)
            yield Packets.join(batches).by_arrival()
            data = data[used:]
            if not more or len(data) > _MAX_RECORD_BYTES:
                self.damaged_at = self._file.tell() - len(data) if data else None
                return

    def _pcap(self, data: bytes) -> tuple[list[Packets], int]:
        # Records form a chain, and following it is the one step that costs Python time for each.
        size_at, places, at, last = struct.Struct(self._order + "8xI").unpack_from, [], 0, len(data) - 16
        while at <= last and (after := at + 16 + size_at(data, at)[0]) <= len(data):
            places.append(at)
            at = after
        if not places:
            return [], at
        records, (seconds, ticks, size) = self._words(data, places, 0, 3)
        interface = self._interfaces[0]
        time_ns = seconds * NS_PER_S + ticks * (NS_PER_S // interface.ticks_per_s)
        frames = Packets.over(records.buffer, records.start + 16, records.start + 16 + size, time_ns)
        return self._unwrapped(frames, interface), at

    def _pcapng(self, data: bytes) -> tuple[list[Packets], int]:
        batches: list[Packets] = []
        places: list[int] = []
        head_at, at, last = struct.Struct(self._order + "II").unpack_from, 0, len(data) - 12
        while at <= last:
            kind, size = head_at(data, at)
            if kind != _PACKET and data[at : at + 4] == _SECTION:
                batches += self._packet_blocks(data, places)
                self._order, self._interfaces, places = "<" if data[at + 8] == 0x4D else ">", [], []
                head_at = struct.Struct(self._order + "II").unpack_from
                size = head_at(data, at)[1]
            if size < 12 or at + size > len(data):
                break
            if kind == _PACKET:
                places.append(at)
            elif kind == _INTERFACE and size >= 20 and len(self._interfaces) < _MAX_INTERFACES:
                self._interfaces.append(self._interface(data[at + 8 : at + size - 4]))
            at += size
        return batches + self._packet_blocks(data, places), at

    def _interface(self, body: bytes) -> _Interface:
        options, at = {}, 8
        while at + 4 <= len(body):
            code, size = struct.unpack_from(self._order + "HH", body, at)
            options[code] = body[at + 4 : at + 4 + size]
            at += 4 + size + -size % 4
        resolution = (options.get(_RESOLUTION_OPTION) or b"\6")[0]
        ticks_per_s = min((2 if resolution & 0x80 else 10) ** (resolution & 0x7F), 10**18)
        offset_s = struct.unpack(self._order + "q", options.get(_OFFSET_OPTION, b"").ljust(8, b"\0")[:8])[0]
        return _Interface(struct.unpack_from(self._order + "H", body)[0], ticks_per_s, offset_s)

    def _packet_blocks(self, data: bytes, places: list[int]) -> list[Packets]:
        if not places:
            return []
        blocks, (block_size, number, high, low, size) = self._words(data, places, 1, 5)
        is_sound = (size <= block_size - 32) & (number < len(self._interfaces))
        batches, count = [], 0
        for index in np.unique(number[is_sound]).tolist():
            interface = self._interfaces[index]
            seconds, ticks = np.divmod(high << 32 | low, interface.ticks_per_s)
            seconds += interface.offset_s
            time_ns = seconds * NS_PER_S + np.rint(ticks * (NS_PER_S / interface.ticks_per_s)).astype(np.int64)
            frames = Packets.over(blocks.buffer, blocks.start + 28, blocks.start + 28 + size, time_ns)
            frames = frames[is_sound & (number == index) & (seconds >= 0) & (seconds < _LATEST_S)]
            batches += self._unwrapped(frames, interface)
            count += len(frames)
        self.unsound += len(places) - count
        return batches

    def _words(self, data: bytes, places: list[int], first: int, count: int) -> tuple[Packets, list[Column]]:
        start = np.array(places, np.int64)
        records = Packets.over(padded([np.frombuffer(data, np.uint8)[places[0] :]]), *[start - places[0]] * 3)
        return records, [records.numbers(records.start + 4 * (first + n), self._order + "u4") for n in range(count)]

    def _unwrapped(self, frames: Packets, interface: _Interface) -> list[Packets]:
        if interface.link not in _LINKS:
            self.foreign_links.add(interface.link)
            return []
        type_at, size = _LINKS[interface.link]
        return [from_ethernet(frames, type_at=type_at, size=size)]
