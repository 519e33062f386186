"""From a camera's CVF packets to whole pictures."""

import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import av
import numpy as np

from vehiclelogger.runs.h264 import AccessUnits, is_b_frame, is_keyframe
from vehiclelogger.runs.messages import EncodedPicture, Picture
from vehiclelogger.tsn import avtp
from vehiclelogger.tsn.mjpeg import JpegAssembler
from vehiclelogger.tsn.recovery import Released
from vehiclelogger.tsn.routes import CameraRoute, unstamped

RFC_FORMAT, MJPEG, H264 = 2, 0, 1
PICTURE_TIME_VALID, MARKER = 0x20, 0x10
FU_A, FU_START, FU_END = 28, 0x80, 0x40
MAX_PICTURE_BYTES = 16 * 2**20

_HEADER = struct.Struct(">xB10xIBB4xBx")
_START_CODE = b"\0\0\0\1"
_SLICES, _OPENERS = (1, 5), (6, 7, 8, 9)


@dataclass
class _Draft:
    time_ns: int
    """The first packet's arrival, which does not depend on the picture's size."""
    stamp: int | None = None
    data: bytearray = field(default_factory=bytearray)
    has_slice: bool = False
    in_fragment: bool = False


class Camera:
    """A picture that lacks a packet is dropped, and so are those that H.264 predicts from it."""

    def __init__(self, route: CameraRoute, counts: Counter[str]) -> None:
        self._route, self._counts = route, counts
        self._unwrapper, self._units, self._jpeg = avtp.Unwrapper(), AccessUnits(), JpegAssembler()
        self._draft: _Draft | None = None
        self._needs_keyframe = True
        self._marks_every_unit = False
        self._decoder: av.VideoCodecContext | None = None
        """Set once the stream has shown a B-frame, which runs cannot hold: it is then encoded anew."""

    def pictures(self, released: Released) -> Iterator[Picture | EncodedPicture]:
        packets = released.packets
        columns = packets.start, packets.end, packets.time_ns, released.follows_gap
        for start, end, time_ns, follows_gap in zip(*(column.tolist() for column in columns), strict=True):
            if follows_gap:
                self._abandon()
            try:
                yield from self._add(packets.buffer[start:end].tobytes(), time_ns)
            except ValueError:
                self._counts["malformed"] += 1
                self._abandon()

    def finish(self) -> Iterator[Picture | EncodedPicture]:
        """The last picture of a talker that does not mark their ends."""
        if self._marks_every_unit:
            yield from self._end_h264()

    def _add(self, packet: bytes, time_ns: int) -> Iterator[Picture | EncodedPicture]:
        validity, stamp, family, codec, marks = _HEADER.unpack_from(packet)
        stamp = stamp if validity & avtp.TIME_VALID else None
        payload = packet[avtp.STREAM_HEADER_BYTES :]
        if (family, codec) == (RFC_FORMAT, H264):
            stamp = int.from_bytes(payload[:4]) if marks & PICTURE_TIME_VALID else stamp
            yield from self._add_h264(payload[4:], time_ns, stamp, is_last=bool(marks & MARKER))
        elif (family, codec) != (RFC_FORMAT, MJPEG):
            self._counts["ignored"] += 1
        elif self._jpeg.add(payload):
            if payload[1:4] == b"\0\0\0":
                self._draft = None
            draft = self._draft_for(time_ns, stamp)
            if marks & MARKER:
                frame, self._draft = self._jpeg.decode(), None
                yield Picture(self._route.name, *self._times(draft), frame)

    def _add_h264(
        self, unit: bytes, time_ns: int, stamp: int | None, *, is_last: bool
    ) -> Iterator[Picture | EncodedPicture]:
        # Open1722's talker keeps the start codes, and sets the marker on every unit.
        self._marks_every_unit = unit.startswith((_START_CODE, _START_CODE[1:]))
        unit = unit.lstrip(b"\0")[1:] if self._marks_every_unit else unit
        is_fragment = len(unit) > 2 and unit[0] & 31 == FU_A
        if not unit or unit[0] & 0x80 or not (is_fragment or 0 < unit[0] & 31 < 24):
            raise ValueError("neither a NAL unit nor an FU-A fragment")
        goes_on = is_fragment and not unit[1] & FU_END
        if is_fragment and not unit[1] & FU_START:
            if not (self._draft and self._draft.in_fragment):
                return self._abandon()
            self._draft.data += unit[2:]
        else:
            yield from self._begin_unit(
                bytes([unit[0] & 0x60 | unit[1] & 31]) + unit[2:] if is_fragment else unit, time_ns
            )
        if self._draft:
            draft = self._draft_for(time_ns, stamp)
            draft.in_fragment = goes_on
            if len(draft.data) > MAX_PICTURE_BYTES:
                raise ValueError("a picture with no end")
            if is_last and not self._marks_every_unit:
                yield from self._end_h264()

    def _begin_unit(self, unit: bytes, time_ns: int) -> Iterator[Picture | EncodedPicture]:
        kind = unit[0] & 31
        # A slice's first field is its first macroblock's number, and the code of zero is a single 1.
        is_first_slice = kind in _SLICES and unit[1:2] >= b"\x80"
        if self._draft and self._draft.in_fragment:
            self._abandon()
        if is_first_slice or kind in _OPENERS:
            yield from self._end_h264()
        elif kind in _SLICES and not (self._draft and self._draft.has_slice):
            return self._abandon()
        elif not self._draft:
            return  # Filler, or the end of a sequence, after the marker.
        draft = self._draft_for(time_ns, None)
        draft.data += _START_CODE + unit
        if is_first_slice:
            draft.has_slice, draft.time_ns, draft.stamp = True, time_ns, None

    def _end_h264(self) -> Iterator[Picture | EncodedPicture]:
        draft = self._draft
        if draft and draft.has_slice and not draft.in_fragment:
            data = self._units.normalise(bytes(draft.data))
            if data is None or (self._needs_keyframe and not is_keyframe(data)):
                return self._abandon()
            if self._decoder is None and is_b_frame(data):
                self._decoder = av.CodecContext.create("h264", "r")
                return self._abandon()
            self._draft, self._needs_keyframe = None, False
            picture = EncodedPicture(self._route.name, *self._times(draft), data)
            yield from _decoded(picture, self._decoder) if self._decoder else [picture]

    def _draft_for(self, time_ns: int, stamp: int | None) -> _Draft:
        draft = self._draft = self._draft or _Draft(time_ns)
        draft.stamp = stamp if draft.stamp is None else draft.stamp
        return draft

    def _abandon(self) -> None:
        self._counts["dropped_pictures"] += self._draft is not None
        self._draft, self._needs_keyframe = None, True
        self._jpeg.discard()

    def _times(self, draft: _Draft) -> tuple[str, int, int]:
        if draft.stamp is None:
            return unstamped(self._route.clock), draft.time_ns, draft.time_ns
        stamp_ns = self._unwrapper.unwrap(np.array([draft.stamp]), np.array([draft.time_ns]))
        return self._route.clock, draft.time_ns, int(stamp_ns[0])


def _decoded(picture: EncodedPicture, decoder: av.VideoCodecContext) -> list[Picture]:
    """The pictures that are now due to be shown."""
    packet = av.Packet(picture.data)
    packet.pts = picture.stamp_ns
    try:
        frames = decoder.decode(packet)
    except av.FFmpegError as error:
        raise ValueError("not H.264") from error
    is_stamped = picture.stamp_ns != picture.time_ns
    return [
        Picture(picture.camera, picture.clock, picture.time_ns, (is_stamped and frame.pts) or picture.stamp_ns, frame)
        for frame in frames
    ]
