"""True images of what a simulated camera sees, as streams that Foxglove shows."""

import cv2
import numpy as np
from foxglove_schemas_protobuf.CompressedImage_pb2 import CompressedImage
from numpy.typing import NDArray

from vehiclelogger.runs.messages import LOGGER_CLOCK, Record
from vehiclelogger.runs.records import protobuf_schema

TRUTH_PREFIX = "truth/"

_IMAGE = protobuf_schema(CompressedImage)
_FARTHEST_CM = 2**16 - 1


def image_record(name: str, camera: str, now_ns: int, image: NDArray[np.uint8 | np.uint16]) -> Record:
    message = CompressedImage(frame_id=camera, format="png", data=cv2.imencode(".png", image)[1].tobytes())
    message.timestamp.FromNanoseconds(now_ns)
    return Record(f"{TRUTH_PREFIX}{name}/{camera}", LOGGER_CLOCK, now_ns, now_ns, _IMAGE, message.SerializeToString())


def depth_record(camera: str, now_ns: int, depth_m: NDArray[np.float64]) -> Record:
    """In centimetres, with 0 for the sky and whatever else is too far."""
    depth_cm = np.rint(depth_m * 100)
    return image_record("depth", camera, now_ns, np.where(depth_cm <= _FARTHEST_CM, depth_cm, 0).astype(np.uint16))


def image_of(record: Record) -> NDArray[np.uint8 | np.uint16]:
    data = np.frombuffer(CompressedImage.FromString(record.data).data, np.uint8)
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_UNCHANGED))
