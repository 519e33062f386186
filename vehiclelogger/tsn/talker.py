"""The sending side of IEEE 1722, for the simulated car and for tests of a network."""

import errno
import re
import socket
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from fractions import Fraction
from typing import Self

import av
from av.video.reformatter import ColorRange, Colorspace

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.errors import FleetloopError
from vehiclelogger.tsn import acf, avtp, cvf, mjpeg
from vehiclelogger.tsn.addresses import UdpAddress, parse_link
from vehiclelogger.tsn.packets import AVTP, R_TAG, VLAN
from vehiclelogger.tsn.udp import group_request

MAX_DATA_BYTES = 1400

_NTSCF, _STREAM = struct.Struct(">BHBQ"), struct.Struct(">BBBxQIBB2xHBx")
_CAN, _BRIEF = struct.Struct(">HBBQI"), struct.Struct(">HBBI")
_BITS = [sum(bit for flag, bit in acf.FLAG_BITS.items() if flags & flag) for flags in range(256)]
_PRIORITY = 3
_MULTICAST = bytes.fromhex("91e0f000fe")
"""The start of the addresses that IEEE 1722 leaves to be assigned by hand."""
_LINK_IS_DOWN = (errno.ENETDOWN, errno.ENOBUFS, errno.ENXIO, errno.ENETUNREACH)


class Talker:
    """Makes one stream's packets."""

    def __init__(self, stream: int) -> None:
        self.stream = stream
        self._sequence = -1

    def can(self, frames: CanFrames, *, timed: bool = False, brief: bool = False, per_packet: int = 16) -> list[bytes]:
        """TSCF if `timed`, else NTSCF. A frame's `bus` is its bus id."""
        packets: list[bytes] = []
        data, count, first_ns = b"", 0, 0
        for stamp_ns, message in _acf_messages(frames, brief=brief):
            if count == per_packet or len(data) + len(message) > MAX_DATA_BYTES:
                packets.append(self._control(data, first_ns if timed else None))
                data, count = b"", 0
            data, count, first_ns = data + message, count + 1, first_ns if count else stamp_ns
        return [*packets, self._control(data, first_ns if timed else None)] if count else packets

    def h264(self, picture: bytes, stamp_ns: int) -> list[bytes]:
        """From Annex B, as GStreamer sends it."""
        units = [unit.rstrip(b"\0") for unit in picture.split(b"\0\0\1")[1:]]
        pieces = [piece for unit in units for piece in _fragments(unit)]
        stamp, packets = (stamp_ns % avtp.STAMP_PERIOD_NS).to_bytes(4), []
        for number, (piece, ends_unit) in enumerate(pieces, 1):
            marks = cvf.PICTURE_TIME_VALID * ends_unit | cvf.MARKER * (number == len(pieces))
            packets.append(self.video(cvf.H264, stamp + piece, stamp_ns if ends_unit else None, marks))
        return packets

    def mjpeg(self, frame: av.VideoFrame, stamp_ns: int) -> list[bytes]:
        tables, scan = _jpeg_parts(frame)
        packets = []
        for offset in range(0, len(scan), step := MAX_DATA_BYTES - 140):
            head = mjpeg.HEADER.pack(offset, 1, mjpeg.OWN_TABLES, frame.width // 8, frame.height // 8)
            head += b"" if offset else mjpeg.TABLES.pack(0, len(tables)) + tables
            marks = cvf.MARKER * (offset + step >= len(scan))
            packets.append(self.video(cvf.MJPEG, head + scan[offset : offset + step], stamp_ns, marks))
        return packets

    def video(self, codec: int, data: bytes, stamp_ns: int | None, marks: int) -> bytes:
        return self._stream_packet(avtp.CVF, stamp_ns, (cvf.RFC_FORMAT, codec, len(data), marks)) + data

    def _control(self, data: bytes, stamp_ns: int | None) -> bytes:
        if stamp_ns is not None:
            return self._stream_packet(avtp.TSCF, stamp_ns, (0, 0, len(data), 0)) + data
        self._sequence += 1
        return _NTSCF.pack(avtp.NTSCF, avtp.STREAM_VALID << 8 | len(data), self._sequence % 256, self.stream) + data

    def _stream_packet(self, subtype: int, stamp_ns: int | None, rest: tuple[int, int, int, int]) -> bytes:
        self._sequence += 1
        validity = avtp.STREAM_VALID | avtp.TIME_VALID * (stamp_ns is not None)
        stamp = (stamp_ns or 0) % avtp.STAMP_PERIOD_NS
        return _STREAM.pack(subtype, validity, self._sequence % 256, self.stream, stamp, *rest)


def _acf_messages(frames: CanFrames, *, brief: bool) -> Iterator[tuple[int, bytes]]:
    columns = frames.stamp_ns, frames.bus, frames.id, frames.flags, frames.length
    data, width = frames.data.tobytes(), frames.data.shape[1]
    for row, (stamp_ns, bus, identifier, flags, length) in enumerate(zip(*(c.tolist() for c in columns), strict=True)):
        pad = -length % 4
        words, bits = (length + pad) // 4, pad << 6 | _BITS[flags]
        if brief:
            head = _BRIEF.pack(acf.CAN_BRIEF << 9 | words + 2, bits, bus, identifier)
        else:
            head = _CAN.pack(acf.CAN << 9 | words + 4, bits | acf.STAMP_VALID, bus, stamp_ns, identifier)
        yield stamp_ns, head + data[row * width : row * width + length + pad]


def _fragments(unit: bytes) -> Iterator[tuple[bytes, bool]]:
    """Each with whether it ends the NAL unit."""
    step = MAX_DATA_BYTES - 6
    if len(unit) <= step + 1:
        yield unit, True
        return
    for start in range(1, len(unit), step):
        is_last = start + step >= len(unit)
        header = cvf.FU_START * (start == 1) | cvf.FU_END * is_last | unit[0] & 31
        yield bytes([unit[0] & 0x60 | cvf.FU_A, header]) + unit[start : start + step], is_last


def _jpeg_parts(frame: av.VideoFrame) -> tuple[bytes, bytes]:
    """The quantisers and the scan of a 4:2:0 JPEG with the standard Huffman tables."""
    if frame.width % 8 or frame.height % 8 or max(frame.width, frame.height) > 2040:
        raise FleetloopError("MJPEG over TSN needs sides that are multiples of 8, up to 2040. Use H.264.")
    codec = av.CodecContext.create("mjpeg", "w")
    assert isinstance(codec, av.VideoCodecContext)
    codec.width, codec.height, codec.pix_fmt, codec.time_base = frame.width, frame.height, "yuvj420p", Fraction(1, 20)
    codec.options, codec.thread_count = {"huffman": "default", "qmin": "3", "qmax": "3"}, 1
    converted = frame.reformat(format="yuvj420p", dst_colorspace=Colorspace.ITU601, dst_color_range=ColorRange.JPEG)
    parts = re.search(rb"\xff\xdb..\0(.{64}).*?\xff\xda.{12}(.*)\xff\xd9", bytes(codec.encode(converted)[0]), re.DOTALL)
    assert parts
    return parts[1] * 2, parts[2]


def ethernet_frame(packet: bytes, stream: int, *, vlan: int | None = None, counter: int | None = None) -> bytes:
    """With a counter, it bears an R-TAG. A stream id starts with its talker's address."""
    head = _MULTICAST + bytes([stream & 255]) + (stream >> 16).to_bytes(6)
    head += b"" if vlan is None else struct.pack(">HH", VLAN, _PRIORITY << 13 | vlan)
    head += b"" if counter is None else struct.pack(">H2xH", R_TAG, counter % 2**16)
    return (head + AVTP.to_bytes(2) + packet).ljust(60, b"\0")


class Sender:
    """Sends every packet on every link, R-tagged if there are several. A link that is down loses its copies."""

    def __init__(self, links: Sequence[str], *, vlan: int | None = None) -> None:
        self._vlan = vlan
        self._counters: dict[int, int] = {}
        with ExitStack() as stack:
            self._links = [_connect(link, stack) for link in links]
            self.close = stack.pop_all().close

    def send(self, stream: int, packets: Iterable[bytes]) -> None:
        for packet in packets:
            counter = self._counters[stream] = self._counters.get(stream, -1) + 1
            frame = ethernet_frame(packet, stream, vlan=self._vlan, counter=counter if len(self._links) > 1 else None)
            for link, address in self._links:
                try:
                    link.sendto((counter % 2**32).to_bytes(4) + packet, address) if address else link.send(frame)
                except OSError as error:
                    if error.errno not in _LINK_IS_DOWN:
                        raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _connect(link: str, stack: ExitStack) -> tuple[socket.socket, tuple[str, int] | None]:
    try:
        address = parse_link(link)
        if not isinstance(address, UdpAddress):
            sender = stack.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0))
            sender.bind((address, 0))
            return sender, None
        sender = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        if address.interface:
            sender.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, group_request(address))
        return sender, (str(address.host), address.port)
    except ValueError as error:
        raise FleetloopError(f"Correct the link: {error}.") from error
    except OSError as error:
        raise FleetloopError(f"Cannot send on {link} ({error}). Check its name; Ethernet needs CAP_NET_RAW.") from error
