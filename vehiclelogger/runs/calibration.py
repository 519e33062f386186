"""Where the cameras sit and how they see."""

from datetime import date

from vehiclelogger.runs.manifest import Document, Name


class Intrinsics(Document):
    """A pinhole camera in OpenCV's convention, for pictures of the given size."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()


class Mounting(Document):
    """Right-handed turns about the car's ISO 8855 axes, yaw first: yaw is to the left and pitch is nose down."""

    height_m: float
    yaw_rad: float = 0.0
    pitch_rad: float = 0.0
    roll_rad: float = 0.0


class CameraCalibration(Document):
    intrinsics: Intrinsics
    mounting: Mounting | None = None
    delay_s: float = 0.0
    """How much later than the profile's latency says the pictures are stamped."""


class Calibration(Document):
    measured_on: date
    cameras: dict[Name, CameraCalibration] = {}
    steering_offset_rad: float = 0.0
    """What the steering sensor reads when the car goes straight."""
