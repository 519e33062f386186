"""ROS bags, through the rosbags library. A message lies at the time when the recorder received it."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import av
import numpy as np

from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers import can_batches as can
from vehiclelogger.importers.footage import FRONT, camera_name, decode_image
from vehiclelogger.importers.named_signals import NamedSignals
from vehiclelogger.importers.source import LOG_CLOCK, Recording, Source, samples, visible_entries
from vehiclelogger.runs.messages import Fix, Message, Picture, Record, Schema
from vehiclelogger.units import NS_PER_S

if TYPE_CHECKING:
    from rosbags.highlevel import AnyReader
    from rosbags.interfaces import Connection

_IMAGE, _COMPRESSED, _FIX = (f"sensor_msgs/msg/{name}" for name in ("Image", "CompressedImage", "NavSatFix"))
_NUMBER = re.compile(r"std_msgs/msg/(Float\d+|U?Int\d+|Bool)")
# Bags from before ROS 2 Iron hold no definitions, and these two are not among the standard ones.
_CAN_TYPES = {
    "can_msgs/msg/Frame": "uint32 id\nbool is_rtr\nbool is_extended\nbool is_error\nuint8 dlc\nuint8[8] data",
    "ros2_socketcan_msgs/msg/FdFrame": "uint32 id\nbool is_extended\nbool is_error\nuint8 len\nuint8[<=64] data",
}
# Each encoding's name in FFmpeg, and its bytes a pixel.
_ENCODINGS = {
    "rgb8": ("rgb24", 3),
    "bgr8": ("bgr24", 3),
    "rgba8": ("rgba", 4),
    "bgra8": ("bgra", 4),
    "mono8": ("gray", 1),
    **dict.fromkeys(("yuv422", "uyvy"), ("uyvy422", 2)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("yuyv422", 2)),
    **{f"bayer_{order}8": (f"bayer_{order}8", 1) for order in ("rggb", "bggr", "gbrg", "grbg")},
}


def recognise(path: Path, head: bytes) -> bool:
    if path.is_dir():
        return (path / "metadata.yaml").is_file() and any(any(path.glob(name)) for name in ("*.db3*", "*.mcap*"))
    is_mcap = head.startswith(b"\x89MCAP") and b"ros2" in head[:32]
    return is_mcap or head.startswith(b"#ROSBAG") or (path.suffix == ".db3" and head.startswith(b"SQLite"))


def read(source: Source) -> Recording:
    with _open(source) as reader:
        bag = _Bag(source, reader)
    path = source.path
    files = (
        [file for file in visible_entries(path) if file.is_file() and file.suffix != ".yaml"]
        if path.is_dir()
        else [path]
    )
    return Recording([bag.messages(), can.from_rows(source, bag.can_rows())], files, bag.named.steering_unit)


@contextmanager
def _open(source: Source) -> Iterator["AnyReader"]:
    from rosbags.highlevel import AnyReader
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    types = get_typestore(Stores.ROS2_HUMBLE)
    for name, fields in _CAN_TYPES.items():
        types.register(get_types_from_msg(f"std_msgs/Header header\n{fields}", name))
    try:
        with AnyReader([source.path], default_typestore=types) as reader:
            yield reader
    except FleetloopError:
        raise
    except Exception as error:  # Each storage passes on errors of its own.
        cause = " ".join(str(error).split())[:200]
        raise FleetloopError(f"{source.path} cannot be read as a bag ({cause}). Try `ros2 bag reindex`.") from error


class _Bag:
    def __init__(self, source: Source, reader: "AnyReader") -> None:
        self._source = source
        types = {connection.topic: connection.msgtype for connection in reader.connections if connection.msgcount}
        cameras = [topic for topic, kind in types.items() if kind in (_IMAGE, _COMPRESSED)]
        self._cameras = {topic: FRONT if len(cameras) == 1 else camera_name(topic) for topic in cameras}
        self._sizes: dict[str, tuple[int, int]] = {}
        self._gps_topic = min((topic for topic, kind in types.items() if kind == _FIX), default=None)
        self._numbers = {topic: "" for topic, kind in types.items() if _NUMBER.fullmatch(kind)}
        self._has_can = not _CAN_TYPES.keys().isdisjoint(types.values())
        self.named = NamedSignals(source, self._numbers)

    def messages(self) -> Iterator[Message]:
        with _open(self._source) as reader:
            connections = [connection for connection in reader.connections if connection.msgtype not in _CAN_TYPES]
            schemas = {connection.topic: _schema(connection, reader.is2) for connection in connections}
            start_ns, duration_ns = reader.start_time, max(reader.duration, 1)
            for connection, time_ns, data in reader.messages(connections) if connections else ():
                self._source.fraction_read = (time_ns - start_ns) / duration_ns
                topic = connection.topic
                is_known = topic in self._cameras or topic in self._numbers or topic == self._gps_topic
                content = self._decode(reader, connection, time_ns, data) if is_known else None
                if is_known and content is None:
                    continue
                if not is_known or (topic in self._cameras and not _is_picture(content)):
                    yield Record(self.named.stream(topic)[0], LOG_CLOCK, time_ns, time_ns, schemas[topic], bytes(data))
                elif message := self._convert(topic, time_ns, content):
                    yield message

    def can_rows(self) -> Iterator[can.Row]:
        if not self._has_can:
            return
        with _open(self._source) as reader:
            connections = [connection for connection in reader.connections if connection.msgtype in _CAN_TYPES]
            channels = {connection.topic: re.search(r"can_?\d+", connection.topic) for connection in connections}
            buses = {topic: self._source.buses.of(named[0] if named else topic) for topic, named in channels.items()}
            for connection, time_ns, data in reader.messages(connections):
                if frame := self._decode(reader, connection, time_ns, data):
                    is_fd, is_remote = hasattr(frame, "len"), getattr(frame, "is_rtr", False)
                    flags = frame.is_extended * can.EXTENDED | frame.is_error * can.ERROR
                    flags |= is_remote * can.REMOTE | is_fd * can.FD
                    payload = frame.data.tobytes()[: frame.len if is_fd else frame.dlc]
                    identifier = frame.id & can.ID_MASK
                    yield (
                        time_ns,
                        buses[connection.topic],
                        identifier,
                        flags,
                        len(payload),
                        b"" if is_remote else payload,
                    )

    def _decode(self, reader: "AnyReader", connection: "Connection", time_ns: int, data: bytes) -> Any:
        try:
            return reader.deserialize(data, connection.msgtype)
        except Exception:  # The decoders that rosbags generates fail in many ways.
            self._source.skip("malformed", f"{connection.topic} at {time_ns} ns")
            return None

    def _convert(self, topic: str, time_ns: int, content: Any) -> Message | None:
        if topic in self._numbers:
            stream, factor = self.named.stream(topic)
            return samples(stream, np.array([time_ns]), np.array([content.data * factor]))
        if topic == self._gps_topic:
            if content.status.status < 0 or not (abs(content.latitude) <= 90 and abs(content.longitude) <= 180):
                self._source.skip("no valid position", f"{topic} at {time_ns} ns")
                return None
            altitude_m = content.altitude if math.isfinite(content.altitude) else None
            return Fix(LOG_CLOCK, time_ns, None, content.latitude, content.longitude, altitude_m)
        frame = _raw_image(content) if hasattr(content, "encoding") else decode_image(content.data.tobytes())
        if frame is None or self._sizes.setdefault(topic, (frame.width, frame.height)) != (frame.width, frame.height):
            self._source.skip("image damaged, or of another size", f"{topic} at {time_ns} ns")
            return None
        stamp_ns = content.header.stamp.sec * NS_PER_S + content.header.stamp.nanosec
        return Picture(self._cameras[topic], LOG_CLOCK, time_ns, stamp_ns or time_ns, frame)


def _schema(connection: "Connection", is_ros2: bool) -> Schema:
    encoding = f"ros{1 + is_ros2}{connection.msgdef.format.name.lower()}" if connection.msgdef.data else ""
    return Schema(connection.msgtype, encoding, connection.msgdef.data.encode(), "cdr" if is_ros2 else "ros1")


def _is_picture(image: Any) -> bool:
    """Depth and video packets are not: they stay as they are."""
    if hasattr(image, "encoding"):
        return image.encoding in _ENCODINGS
    return not re.search("depth|16UC|32FC|h26[45]", image.format, re.I)


def _raw_image(image: Any) -> av.VideoFrame | None:
    name, pixel_bytes = _ENCODINGS[image.encoding]
    row_bytes = image.width * pixel_bytes
    if not (row_bytes and image.height and row_bytes <= image.step and len(image.data) == image.height * image.step):
        return None
    frame = av.VideoFrame(image.width, image.height, name)
    plane = frame.planes[0]
    rows = np.zeros((image.height, plane.line_size), np.uint8)
    rows[:, :row_bytes] = image.data.reshape(image.height, image.step)[:, :row_bytes]
    plane.update(rows.tobytes())
    return frame
