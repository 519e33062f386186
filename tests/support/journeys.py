"""Made-up drives whose true motion is known, with sensors that are biased and noisy."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from tests.support.runs import ORIGIN_NS
from vehiclelogger.navigation.earth import metres_per_degree
from vehiclelogger.navigation.route import Route
from vehiclelogger.runs.calibration import Calibration, Mounting
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Manifest, Vehicle
from vehiclelogger.runs.messages import Fix, Picture, Samples
from vehiclelogger.runs.reader import Run, Series
from vehiclelogger.runs.timing import Timing
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.runs.writer import RunWriter
from vehiclelogger.sim import Pinhole
from vehiclelogger.units import NS_PER_S

CAR = Vehicle(wheelbase_m=2.7, steering_ratio=15)
HOME_DEG = np.array([48.0, 11.0])
STEPS_PER_S = 100


def degrees(places_m, home_deg=HOME_DEG):
    """From east + i north to (..., latitude and longitude)."""
    places_m = np.asarray(places_m)
    places = home_deg + np.stack([places_m.imag, places_m.real], axis=-1) / metres_per_degree(np.array(home_deg))
    return (places + 180) % 360 - 180


def route_through(*places_m, home_deg=HOME_DEG):
    return Route.through(*degrees(places_m, home_deg).T)


def fix_at(place_m, heading_rad=0.0, speed_mps=8.0, time_ns=0, home_deg=HOME_DEG):
    course_rad = (np.pi / 2 - heading_rad) % (2 * np.pi)
    return Fix("gnss", time_ns, None, *degrees(place_m, home_deg).tolist(), None, speed_mps, course_rad)


@dataclass
class Journey:
    time_ns: np.ndarray
    speed_mps: np.ndarray
    curvature: np.ndarray

    @classmethod
    def of(cls, seconds, speed_mps, curvature):
        """Both are functions of the time in seconds."""
        at_s = np.arange(round(seconds * STEPS_PER_S)) / STEPS_PER_S
        return cls(np.rint(at_s * NS_PER_S).astype(np.int64), speed_mps(at_s) + 0 * at_s, curvature(at_s) + 0 * at_s)

    def __post_init__(self):
        self.heading_rad = np.cumsum(self.speed_mps * self.curvature) / STEPS_PER_S
        self.place_m = np.cumsum(self.speed_mps * np.exp(1j * self.heading_rad)) / STEPS_PER_S

    def ahead_m(self, rows, seconds):
        later = rows + round(seconds * STEPS_PER_S)
        return (self.place_m[later] - self.place_m[rows]) * np.exp(-1j * self.heading_rad[rows])

    def sensors(self, *, scale=1.0, offset_rad=0.0, noise=0.0, lag_s=0.0, fixes_per_s=10):
        """Speed, steering and fixes."""
        chance, count = np.random.default_rng(0), len(self.time_ns)
        speed = self.speed_mps / scale + noise * chance.normal(0, 0.05, count) * (self.speed_mps > 0)
        steering = np.arctan(self.curvature * 2.7) * 15 + offset_rad + noise * chance.normal(0, 0.005, count)
        wander_m = noise * 2 * np.exp(1j * np.arange(count) / 3000)
        velocity = self.speed_mps * np.exp(1j * self.heading_rad) + noise * chance.normal(0, 0.08, (count, 2)) @ (1, 1j)
        fixes = [
            fix_at(self.place_m[row] + wander_m[row], np.angle(velocity[row]), abs(velocity[row]), time_ns)
            for row in range(0, count, STEPS_PER_S // fixes_per_s)
            for time_ns in [int(self.time_ns[row] + lag_s * NS_PER_S)]
        ]
        return Series(self.time_ns, speed), Series(self.time_ns, steering), fixes


def lamp_journey(seconds):
    """Weaves gently. Every 16 s it stops for a lamp, which is red from 3 s to 12 s."""

    def speed_mps(at_s):
        return np.interp(at_s % 16, [0, 3, 5, 12, 14], [6, 6, 0, 0, 6])

    return Journey.of(seconds, speed_mps, lambda at_s: 0.03 * np.sin(at_s / 1.3))


def lamp_run(folder, *, seconds=34, cameras=("front",), calibrated=True, route=None, vehicle=CAR, **signals):
    """The last camera sees the lamp, and all flicker while the car moves. Signals are functions of the seconds."""
    journey, size = lamp_journey(seconds), (64, 32)
    mountings = {name: Mounting(height_m=1.4, yaw_rad=0.8 * index) for index, name in enumerate(cameras)}
    lenses = {name: Pinhole(size, mounting).calibration for name, mounting in mountings.items()}
    header = RunHeader(
        manifest=Manifest(name=folder.name, vehicle=vehicle),
        timing=Timing(origin_ns=ORIGIN_NS),
        calibration=Calibration(measured_on=date(2026, 1, 1), cameras=lenses) if calibrated else None,
    )
    speed, steering, fixes = journey.sensors()
    with RunWriter(folder, header) as writer:
        if route:
            writer.write(route.record(ORIGIN_NS))
        for index, fix in enumerate(fixes):
            now, at_s = ORIGIN_NS + fix.time_ns, index / 10
            values = {"speed": speed.values[index * 10], "steering": steering.values[index * 10]}
            for stream, value in (values | {name: float(at(at_s)) for name, at in signals.items()}).items():
                writer.write(Samples(stream, "log", np.array([now]), np.array([now]), np.array([value])))
            writer.write(
                Fix("gnss", now, None, fix.latitude_deg, fix.longitude_deg, None, fix.speed_mps, fix.course_rad)
            )
            for name in cameras:
                pixels = np.full((size[1], size[0], 3), 70 + 4 * (index % 2) * (values["speed"] > 0), np.uint8)
                if name == cameras[-1]:
                    pixels[8:16, 28:36] = (255, 0, 0) if 3 <= at_s % 16 < 12 else (0, 255, 0)
                writer.write(Picture(name, "camera", now, now, from_rgb(pixels)))
    return Run.open(folder)
