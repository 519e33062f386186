"""A GNSS receiver on the simulated car, and its serial port."""

import math
from datetime import UTC, datetime, timedelta

import numpy as np
from pynmeagps import calc_checksum

from vehiclelogger.navigation.earth import Floats, metres_per_degree
from vehiclelogger.runs.messages import LOGGER_CLOCK, Fix
from vehiclelogger.sim.chance import Drift, generator
from vehiclelogger.sim.vehicle import CarState
from vehiclelogger.units import FACTORS, NS_PER_MS, NS_PER_S

FIX_PERIOD_NS = 100 * NS_PER_MS
_ALTITUDE_M = 120.0
_DRIFT_M, _JITTER_M, _VELOCITY_NOISE_MPS = 1.5, 0.03, 0.04
_EPOCH = datetime.fromtimestamp(0, UTC)


class Receiver:
    """Position errors drift slowly, as a real receiver's do; its velocity is far better than its position."""

    def __init__(self, seed: int) -> None:
        self._random = generator(seed, "gnss")
        self._drifts = [Drift(self._random, period=120) for _ in range(3)]
        self._origin_deg = self._place_deg = self._random.uniform((47, 1), (50, 7))
        self._last_m = np.zeros(2)
        self._waiting = bytearray()

    def places_deg(self, points_m: Floats) -> Floats:
        """The true latitudes and longitudes of rows of x and y, within a kilometre or so of the world's origin."""
        return np.asarray(self._origin_deg + points_m[:, ::-1] / metres_per_degree(self._origin_deg))

    def measure(self, time_ns: int, car: CarState) -> Fix:
        noise = self._random.standard_normal(5).tolist()
        east_m, north_m, up_m = (
            true_m + _DRIFT_M * drift(time_ns / NS_PER_S) + _JITTER_M * jitter
            for true_m, drift, jitter in zip((*car.pose[:2], _ALTITUDE_M), self._drifts, noise[:3], strict=True)
        )
        # Step by step over the ellipsoid, so that east stays east however far the car goes.
        here_m = np.array([north_m, east_m])
        self._place_deg = self._place_deg + (here_m - self._last_m) / metres_per_degree(self._place_deg)
        self._last_m = here_m
        east_mps = car.speed_mps * math.cos(car.pose.heading_rad) + _VELOCITY_NOISE_MPS * noise[3]
        north_mps = car.speed_mps * math.sin(car.pose.heading_rad) + _VELOCITY_NOISE_MPS * noise[4]
        speed_mps, course_rad = math.hypot(east_mps, north_mps), math.atan2(east_mps, north_mps) % math.tau
        latitude_deg, longitude_deg = self._place_deg.tolist()
        return Fix(LOGGER_CLOCK, time_ns, None, latitude_deg, longitude_deg, up_m, speed_mps, course_rad)

    def take_fix(self, time_s: float, utc_ns: int, car: CarState) -> None:
        """Put an RMC and a GGA sentence on the port."""
        fix = self.measure(round(time_s * NS_PER_S), car)
        knots = (fix.speed_mps or 0.0) / FACTORS["speed"]["knots"]
        course_deg = round(math.degrees(fix.course_rad or 0.0), 2) % 360
        utc = _EPOCH + timedelta(milliseconds=utc_ns // NS_PER_MS)
        clock = f"{utc:%H%M%S}.{utc.microsecond // 10_000:02d}"
        place = f"{_degrees_and_minutes(fix.latitude_deg, 2, 'NS')},{_degrees_and_minutes(fix.longitude_deg, 3, 'EW')}"
        for body in (
            f"GNRMC,{clock},A,{place},{knots:.3f},{course_deg:.2f},{utc:%d%m%y},,,A",
            f"GNGGA,{clock},{place},1,12,0.8,{fix.altitude_m:.1f},M,47.0,M,,",
        ):
            self._waiting += f"${body}*{calc_checksum(body)}\r\n".encode()

    def read(self, timeout_s: float) -> bytes:
        """Never waits: no simulated time passes while it is read."""
        data, self._waiting = bytes(self._waiting), bytearray()
        return data

    def close(self) -> None:
        self._waiting.clear()


def _degrees_and_minutes(angle_deg: float, digits: int, hemispheres: str) -> str:
    angle_deg = math.remainder(angle_deg, 360)
    degrees, minutes = divmod(round(abs(angle_deg) * 60, 5), 60)
    return f"{degrees:0{digits}.0f}{minutes:08.5f},{hemispheres[angle_deg < 0]}"
