"""Sensors whose clocks are wrong, through the real recorder, against the simulator's truth."""

import time

import numpy as np
import pytest

from vehiclelogger.home import CarHome
from vehiclelogger.recording.car import simulated_car
from vehiclelogger.runs.reader import Run
from vehiclelogger.service import record_to_end
from vehiclelogger.sim import SensorClock, SensorClocks
from vehiclelogger.sim.render import Renderer
from vehiclelogger.units import NS_PER_MS, NS_PER_S

GNSS = {"drift_ppm": -30, "latency_ms": 80, "jitter_ms": 5}
CASES = {
    "an adapter counts from its power-on and drifts": SensorClocks(
        camera=SensorClock(offset_s=-400, drift_ppm=-80, latency_ms=45, jitter_ms=4),
        can=SensorClock(offset_s=11.3, drift_ppm=200, latency_ms=2, jitter_ms=3),
        gnss=SensorClock(**GNSS),
    ),
    "the camera stamps TAI and CAN stamps UTC": SensorClocks(
        camera=SensorClock(offset_s=1.8e9 - 1000 + 37, drift_ppm=20, latency_ms=30, jitter_ms=4),
        can=SensorClock(offset_s=1.8e9, drift_ppm=20, latency_ms=1, jitter_ms=1),
        gnss=SensorClock(**GNSS),
    ),
    "the car boots in 1970 and its clocks are stepped": SensorClocks(
        camera=SensorClock(drift_ppm=50, latency_ms=30, jitter_ms=4, steps_s=((8, 1.8e9),)),
        can=SensorClock(drift_ppm=50, latency_ms=1, jitter_ms=1, steps_s=((8, 1.8e9), (14, -1))),
        gnss=SensorClock(**GNSS),
    ),
}


def errors_ms(folder, clocks, *, seed, seconds):
    """Each sensor's errors, and that of UTC at the run's start."""
    car = simulated_car(seed=seed, seconds=seconds, realtime=False, clocks=clocks)
    record_to_end(car, CarHome(folder / "car"), folder=folder / "run", on_progress=lambda _: None)
    run = Run.open(folder / "run")
    times_ns = {
        50: [picture.time_ns for picture in run.encoded_pictures()],
        10: run.signal("steering").time_ns,
        100: [fix.time_ns for fix in run.gps()],
    }
    assert all(len(found) >= (seconds - 0.2) * 1000 / period_ms for period_ms, found in times_ns.items())
    errors = [np.divide(found, NS_PER_MS) - np.arange(len(found)) * period_ms for period_ms, found in times_ns.items()]
    return errors, (run.timing.utc.start_ns - car.sources[0].start_utc_ns) / NS_PER_MS


@pytest.mark.parametrize("case", CASES)
def test_camera_can_and_gps_land_within_2_ms(tmp_path, monkeypatch, case):
    monkeypatch.setattr(Renderer, "render", lambda *_: np.zeros((16, 16, 3), np.uint8))
    monkeypatch.setattr(time, "time_ns", lambda: 5 * NS_PER_S)
    errors, utc_error = errors_ms(tmp_path, CASES[case], seed=1, seconds=20)
    assert [np.percentile(np.abs(sensor), 99) for sensor in errors] == pytest.approx([0, 0, 0], abs=2)
    assert abs(utc_error) < 2
