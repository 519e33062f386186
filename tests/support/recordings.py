"""Small files as other tools write them, and CAN frames in a form that compares plainly."""

import av
import cv2
import numpy as np

from vehiclelogger.canbus.frames import Flag
from vehiclelogger.runs.video import from_rgb, to_rgb

DBC = """VERSION ""
BU_: ECU
BO_ 37 WHEEL: 2 ECU
 SG_ ANGLE : 0|16@1- (0.5,0) [0|0] "deg" ECU
"""
PROFILE = """
[can.body]
channel = "can0"
dbc = "car.dbc"
[signals.steering]
bus = "body"
signal = "WHEEL.ANGLE"
unit = "deg"
"""


def jpeg(level, size=(32, 16)):
    return cv2.imencode(".jpg", np.full((size[1], size[0], 3), level, np.uint8))[1].tobytes()


def write_video(path, levels, fps=20):
    """Each frame is one shade of grey."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", fps, width=32, height=16)
        for level in levels:
            container.mux(stream.encode(from_rgb(np.full((16, 32, 3), level, np.uint8))))
        container.mux(stream.encode())
    return path


def shades(run, camera=None, **span):
    """Each picture's shade, to the nearest ten."""
    return [round(to_rgb(picture.frame).mean(), -1) for picture in run.pictures(camera, **span)]


def rows_of(batches):
    """Time, bus, id, flags, length and data."""
    return [
        (time_ns, bus, identifier, flags, length, b"" if flags & Flag.REMOTE else bytes(data[:length]))
        for frames in batches
        for time_ns, bus, identifier, flags, length, data in zip(
            *(getattr(frames, name).tolist() for name in ("time_ns", "bus", "id", "flags", "length", "data")),
            strict=True,
        )
    ]
