"""Turns a camera's packets into pictures: as they came where a run can hold them so, and decoded where it cannot."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import av
from av.bitstream import BitStreamFilterContext

from vehiclelogger.runs.h264 import AccessUnits, is_b_frame, is_keyframe
from vehiclelogger.units import NS_PER_MS, NS_PER_S

_LONGEST_GROUP_NS = 1500 * NS_PER_MS
"""A run begins at a keyframe, and so does each file of it: they must come about once a second."""
_LONGEST_INTERVAL_NS = 500 * NS_PER_MS
"""A longer pause is a stall of the link, and says nothing of the camera's settings."""
_MOST_GROUP_PACKETS = 1000
_PLAYABLE_FORMATS = (None, "yuv420p", "yuvj420p")
_B_FRAMES = "has B-frames. Switch them off on the camera, or choose its Baseline profile"


class Shot(NamedTuple):
    stamp_ns: int
    content: bytes | av.VideoFrame


class CameraStream:
    """One connection's video. `on_reencoding` is told why H.264 cannot be kept, and what to set on the camera."""

    def __init__(self, stream: av.VideoStream, fps: float, on_reencoding: Callable[[str], None]) -> None:
        self._stream, self._on_reencoding = stream, on_reencoding
        self._period_ns = round(NS_PER_S / fps)
        self._stamp_ns = -self._period_ns
        self._due_ns: int | None = None
        self._group: list[av.Packet[av.VideoStream]] = []
        """The packets since the last keyframe, with which a decoder can take over in mid-stream."""
        self._group_ns = 0
        self._kept_until_ns: int | None = None
        codec = stream.codec_context
        self._is_kept = codec.name == "h264"
        if self._is_kept:
            self._to_annex_b, self._units = BitStreamFilterContext("h264_mp4toannexb", stream), AccessUnits()
            # RTSP announces SPS and PPS beside the stream. An MP4's begin with a 1, and the filter brings them in.
            if (codec.extradata or b"").startswith(b"\x00"):
                self._units.normalise(codec.extradata or b"")
            if codec.has_b_frames:
                self._give_up(_B_FRAMES)
            elif codec.pix_fmt not in _PLAYABLE_FORMATS:
                self._give_up("is not 8-bit 4:2:0. Choose the Baseline, Main or High profile on the camera")

    def take(self, packet: "av.Packet[av.VideoStream]") -> list[Shot]:
        if self._is_kept:
            return self._keep(packet)
        if not self._stream.codec_context.codec.intra_only:
            return self._decode(packet)
        # Pictures that stand alone need not be decoded to be left out.
        if not self._is_due(stamp_ns := self._stamp(packet.pts)):
            return []
        return [Shot(stamp_ns, frame) for frame in self._frames(packet)]

    def finish(self) -> list[Shot]:
        return [] if self._is_kept else self._decode(None)

    def _keep(self, packet: "av.Packet[av.VideoStream]") -> list[Shot]:
        data = self._units.normalise(self._annex_b(packet))
        previous_ns, stamp_ns = self._stamp_ns, self._stamp(packet.pts)
        if data and is_keyframe(data):
            self._group, self._group_ns = [], 0
        elif self._group:
            self._group_ns += min(max(stamp_ns - previous_ns, 0), _LONGEST_INTERVAL_NS)
        self._group.append(packet)
        if data and is_b_frame(data):
            self._give_up(_B_FRAMES)
        elif self._group_ns > _LONGEST_GROUP_NS or len(self._group) > _MOST_GROUP_PACKETS:
            self._give_up(
                "has too few keyframes. Set the camera's keyframe interval (GOP) to one second, "
                "and switch off any smart codec"
            )
        else:
            if data:
                self._kept_until_ns = stamp_ns
            return [Shot(stamp_ns, data)] if data else []
        group, self._group = self._group, []
        self._stamp_ns = stamp_ns - len(group) * self._period_ns
        return [shot for old in group for shot in self._decode(old)]

    def _annex_b(self, packet: "av.Packet[av.VideoStream]") -> bytes:
        try:
            # The filter empties the packet that it is given.
            return b"".join(map(bytes, self._to_annex_b.filter(av.Packet(bytes(packet)))))
        except av.InvalidDataError:
            return b""

    def _give_up(self, reason: str) -> None:
        self._is_kept = False
        self._on_reencoding(reason)

    def _decode(self, packet: "av.Packet[av.VideoStream] | None") -> list[Shot]:
        shots = (Shot(self._stamp(frame.pts), frame) for frame in self._frames(packet))
        return [shot for shot in shots if self._is_new(shot.stamp_ns) and self._is_due(shot.stamp_ns)]

    def _frames(self, packet: "av.Packet[av.VideoStream] | None") -> list[av.VideoFrame]:
        with suppress(av.InvalidDataError):
            return self._stream.codec_context.decode(packet)
        return []

    def _stamp(self, pts: int | None) -> int:
        """A bare H.264 file has no times, and neither has the first packet from some RTSP servers."""
        time_base = self._stream.time_base
        if pts is None or time_base is None:
            self._stamp_ns += self._period_ns
        else:
            self._stamp_ns = round(pts * time_base * NS_PER_S)
        return self._stamp_ns

    def _is_new(self, stamp_ns: int) -> bool:
        if self._kept_until_ns is not None and stamp_ns > self._kept_until_ns:
            self._kept_until_ns = None
        return self._kept_until_ns is None

    def _is_due(self, stamp_ns: int) -> bool:
        """Thins a faster camera to the wanted rate on average, and lets one at that rate jitter."""
        if self._due_ns is None or abs(stamp_ns - self._due_ns) > 2 * self._period_ns:
            self._due_ns = stamp_ns
        if stamp_ns < self._due_ns - self._period_ns // 2:
            return False
        self._due_ns += self._period_ns
        return True
