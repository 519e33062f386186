"""A GNSS receiver on the simulated car, and its serial port."""

import math
from datetime import UTC, datetime, timedelta

from pynmeagps import calc_checksum

from vehiclelogger.sim.chance import Drift, generator
from vehiclelogger.sim.vehicle import CarState
from vehiclelogger.units import FACTORS, NS_PER_MS

FIX_PERIOD_NS = 100 * NS_PER_MS
_EQUATOR_M, _ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669437999014  # WGS 84
_ALTITUDE_M = 120.0
_DRIFT_M, _JITTER_M, _VELOCITY_NOISE_MPS = 1.5, 0.03, 0.04
_EPOCH = datetime.fromtimestamp(0, UTC)


class Receiver:
    """Position errors drift slowly, as a real receiver's do; its velocity is far better than its position."""

    def __init__(self, seed: int) -> None:
        self._random = generator(seed, "gnss")
        self._drifts = [Drift(self._random, period=120) for _ in range(3)]
        self._latitude_rad = math.radians(self._random.uniform(47, 50))
        self._longitude_rad = math.radians(self._random.uniform(1, 7))
        self._last_m = (0.0, 0.0)
        self._waiting = bytearray()

    def take_fix(self, time_s: float, utc_ns: int, car: CarState) -> None:
        """Put an RMC and a GGA sentence on the port."""
        noise = self._random.standard_normal(5).tolist()
        east_m, north_m, up_m = (
            true_m + _DRIFT_M * drift(time_s) + _JITTER_M * jitter
            for true_m, drift, jitter in zip((*car.pose[:2], _ALTITUDE_M), self._drifts, noise[:3], strict=True)
        )
        self._move_to(east_m, north_m)
        east_mps = car.speed_mps * math.cos(car.pose.heading_rad) + _VELOCITY_NOISE_MPS * noise[3]
        north_mps = car.speed_mps * math.sin(car.pose.heading_rad) + _VELOCITY_NOISE_MPS * noise[4]
        knots = math.hypot(east_mps, north_mps) / FACTORS["speed"]["knots"]
        course_deg = round(math.degrees(math.atan2(east_mps, north_mps)), 2) % 360
        utc = _EPOCH + timedelta(milliseconds=utc_ns // NS_PER_MS)
        clock = f"{utc:%H%M%S}.{utc.microsecond // 10_000:02d}"
        place = (
            f"{_degrees_and_minutes(self._latitude_rad, 2, 'NS')},{_degrees_and_minutes(self._longitude_rad, 3, 'EW')}"
        )
        for body in (
            f"GNRMC,{clock},A,{place},{knots:.3f},{course_deg:.2f},{utc:%d%m%y},,,A",
            f"GNGGA,{clock},{place},1,12,0.8,{up_m:.1f},M,47.0,M,,",
        ):
            self._waiting += f"${body}*{calc_checksum(body)}\r\n".encode()

    def read(self, timeout_s: float) -> bytes:
        """Never waits: no simulated time passes while it is read."""
        data, self._waiting = bytes(self._waiting), bytearray()
        return data

    def close(self) -> None:
        self._waiting.clear()

    def _move_to(self, east_m: float, north_m: float) -> None:
        # Step by step over the ellipsoid, so that east stays east however far the car goes.
        bulge = 1 - _ECCENTRICITY_SQUARED * math.sin(self._latitude_rad) ** 2
        parallel_radius_m = _EQUATOR_M * math.cos(self._latitude_rad) / math.sqrt(bulge)
        meridian_radius_m = _EQUATOR_M * (1 - _ECCENTRICITY_SQUARED) / bulge**1.5
        self._longitude_rad += (east_m - self._last_m[0]) / parallel_radius_m
        self._latitude_rad += (north_m - self._last_m[1]) / meridian_radius_m
        self._last_m = east_m, north_m


def _degrees_and_minutes(angle_rad: float, digits: int, hemispheres: str) -> str:
    angle_deg = math.remainder(math.degrees(angle_rad), 360)
    degrees, minutes = divmod(round(abs(angle_deg) * 60, 5), 60)
    return f"{degrees:0{digits}.0f}{minutes:08.5f},{hemispheres[angle_deg < 0]}"
