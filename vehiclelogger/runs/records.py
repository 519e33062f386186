"""Messages to and from the records of an MCAP file."""

import json
import math
import struct
from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np
from foxglove_schemas_protobuf.CompressedVideo_pb2 import CompressedVideo
from foxglove_schemas_protobuf.LocationFix_pb2 import LocationFix
from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message import Message as ProtobufMessage
from google.protobuf.wrappers_pb2 import DoubleValue

from vehiclelogger.canbus import packing
from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.runs.messages import (
    CAMERA_PREFIX,
    CAN_STREAM,
    EVENT_STREAM,
    GPS_STREAM,
    EncodedPicture,
    Event,
    Fix,
    Record,
    Samples,
    Schema,
)


def protobuf_schema(message_type: type[ProtobufMessage]) -> Schema:
    files = FileDescriptorSet()

    def add(file: FileDescriptor) -> None:
        if all(added.name != file.name for added in files.file):
            for dependency in file.dependencies:
                add(dependency)
            file.CopyToProto(files.file.add())

    add(cast(FileDescriptor, message_type.DESCRIPTOR.file))
    return Schema(message_type.DESCRIPTOR.full_name, "protobuf", files.SerializeToString(), "protobuf")


def json_schema(name: str, properties: dict[str, str]) -> Schema:
    """The schema of flat JSON objects, from each property's JSON type."""
    schema = {"type": "object", "properties": {key: {"type": kind} for key, kind in properties.items()}}
    return Schema(name, "jsonschema", json.dumps(schema).encode(), "json")


VIDEO = protobuf_schema(CompressedVideo)
LOCATION = protobuf_schema(LocationFix)
NUMBER = protobuf_schema(DoubleValue)
EVENT = json_schema("fleetloop.Event", {"kind": "string", "text": "string"})
CAN_BATCH = Schema("fleetloop.CanFrames", "", b"", "fleetloop-can-1")

# A DoubleValue on the wire, with its field written even when it is zero so that all have one size.
_NUMBER = struct.Struct("<Bd")
_NUMBER_TAG = 0x09


def extent(record: Record) -> tuple[int, int, int]:
    """How many items a record holds, and the earliest and latest of their arrivals."""
    return packing.extent(record.data) if record.schema.name == CAN_BATCH.name else (1, record.time_ns, record.time_ns)


def to_records(message: CanFrames | Samples | Fix | EncodedPicture | Event | Record) -> Iterator[Record]:
    match message:
        case CanFrames():
            for start in range(0, len(message), packing.MAX_FRAMES):
                batch = message[start : start + packing.MAX_FRAMES]
                time_ns, stamp_ns = int(batch.time_ns[0]), int(batch.stamp_ns[0])
                yield Record(CAN_STREAM, message.clock, time_ns, stamp_ns, CAN_BATCH, packing.pack(batch))
        case Samples():
            for time_ns, stamp_ns, data in number_rows(message):
                yield Record(message.stream, message.clock, time_ns, stamp_ns, NUMBER, data)
        case Fix():
            yield Record(GPS_STREAM, message.clock, message.time_ns, message.stamp_ns, LOCATION, _encode_fix(message))
        case EncodedPicture():
            video = CompressedVideo(frame_id=message.camera, data=message.data, format="h264")
            video.timestamp.FromNanoseconds(message.time_ns)
            stream = CAMERA_PREFIX + message.camera
            yield Record(stream, message.clock, message.time_ns, message.stamp_ns, VIDEO, video.SerializeToString())
        case Event():
            data = json.dumps({"kind": message.kind, "text": message.text}).encode()
            yield Record(EVENT_STREAM, message.clock, message.time_ns, message.stamp_ns, EVENT, data)
        case Record():
            yield message


def number_rows(samples: Samples) -> Iterator[tuple[int, int, bytes]]:
    """Each sample's arrival, stamp and data."""
    data = [_NUMBER.pack(_NUMBER_TAG, value) for value in samples.values.tolist()]
    return zip(samples.time_ns.tolist(), samples.stamp_ns.tolist(), data, strict=True)


def _encode_fix(fix: Fix) -> bytes:
    location = LocationFix(
        frame_id=GPS_STREAM,
        latitude=fix.latitude_deg,
        longitude=fix.longitude_deg,
        altitude=math.nan if fix.altitude_m is None else fix.altitude_m,
        heading=fix.course_rad,
    )
    if fix.utc_ns is not None:
        location.timestamp.FromNanoseconds(fix.utc_ns)
    if fix.speed_mps is not None:
        # East and north. A receiver at rest gives no course: `heading` is then unset, and only the length counts.
        location.velocity.x = fix.speed_mps * math.sin(fix.course_rad or 0.0)
        location.velocity.y = fix.speed_mps * math.cos(fix.course_rad or 0.0)
    return bytes(location.SerializeToString())


def to_fix(record: Record) -> Fix:
    location = LocationFix.FromString(record.data)
    return Fix(
        clock=record.clock,
        time_ns=record.time_ns,
        utc_ns=location.timestamp.ToNanoseconds() if location.HasField("timestamp") else None,
        latitude_deg=location.latitude,
        longitude_deg=location.longitude,
        altitude_m=None if math.isnan(location.altitude) else location.altitude,
        speed_mps=math.hypot(location.velocity.x, location.velocity.y) if location.HasField("velocity") else None,
        course_rad=location.heading if location.HasField("heading") else None,
    )


def to_picture(record: Record) -> EncodedPicture:
    camera = record.stream.removeprefix(CAMERA_PREFIX)
    data = CompressedVideo.FromString(record.data).data
    return EncodedPicture(camera, record.clock, record.time_ns, record.stamp_ns, data)


def to_event(record: Record) -> Event:
    content = json.loads(record.data)
    return Event(record.time_ns, str(content["kind"]), str(content["text"]))


def to_samples(records: Sequence[Record]) -> Samples:
    """Gather the records of one numeric stream."""
    return Samples(
        stream=records[0].stream,
        clock=records[0].clock,
        time_ns=np.array([record.time_ns for record in records], np.int64),
        stamp_ns=np.array([record.stamp_ns for record in records], np.int64),
        values=np.array([DoubleValue.FromString(record.data).value for record in records], np.float64),
    )
