"""Where the cameras sit and how they see."""

from datetime import date
from typing import Annotated

from pydantic import Field

from vehiclelogger.runs.manifest import Camera, Document, Name
from vehiclelogger.units import NS_PER_S


class Intrinsics(Document):
    """A pinhole camera in OpenCV's convention, for pictures of the given size."""

    width: int
    height: int
    fx: Annotated[float, Field(gt=0)]
    fy: Annotated[float, Field(gt=0)]
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()

    def fits(self, camera: Camera) -> bool:
        """Another size is often another crop of the sensor, so it is never scaled. Video rounds odd sizes up."""
        return (camera.width, camera.height) == (self.width + self.width % 2, self.height + self.height % 2)


class Mounting(Document):
    """Right-handed turns about the car's ISO 8855 axes, yaw first: yaw is to the left and pitch is nose down."""

    height_m: float
    yaw_rad: float = 0.0
    pitch_rad: float = 0.0
    roll_rad: float = 0.0


class CameraCalibration(Document):
    intrinsics: Intrinsics
    mounting: Mounting | None = None
    delay_s: Annotated[float, Field(ge=-1, le=1)] = 0.0
    """How much later than the profile's latency says the pictures are stamped."""


class Calibration(Document):
    measured_on: date
    cameras: dict[Name, CameraCalibration] = {}
    steering_offset_rad: float = 0.0
    """What the steering sensor reads when the car goes straight."""

    def delay_ns(self, camera: str | None) -> int:
        """What a reader takes off a camera's times, so that pictures line up with signals."""
        return round(self.cameras[camera].delay_s * NS_PER_S) if camera and camera in self.cameras else 0
