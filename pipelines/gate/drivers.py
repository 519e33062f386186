"""Whatever steers: a bundle on the car's runtime, or a trivial driver that it must beat."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

import av
import numpy as np

from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.driving.preprocess import Ticker
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.units import NS_PER_S

STEERING = "steering"

Look = Callable[[], av.VideoFrame]
Driver = Callable[[int, Look], float]
"""From a time and a way to see the road to a steering angle. A picture is made only when the driver looks."""


def holding(steering: float) -> Driver:
    return lambda _time_ns, _look: steering


class Model:
    """A bundle under test. At its first fault it notes why, and from then on it steers straight."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.unit = next((output.unit for output in bundle.manifest.outputs if output.name == STEERING), None)
        self.fault: str | None = None
        self.cpu_s: defaultdict[str, list[float]] = defaultdict(list)
        """What each step of each role took."""
        self._pilots: dict[str, Pilot] = {}
        try:
            Pilot(bundle).verify()
        except FleetloopError as error:
            self.fault = str(error)

    def driver(self, role: str) -> Driver:
        """One with no memory, which takes the place of the last in that role."""
        if self.fault:
            return holding(0.0)
        if role not in self._pilots:
            self._pilots[role] = Pilot(self.bundle)
        pilot, ticker, steering = self._pilots[role], Ticker(self.bundle.manifest.rate_hz), 0.0
        pilot.reset()

        def steer(time_ns: int, look: Look) -> float:
            nonlocal steering
            if ticker.ticks(time_ns) and not self.fault:
                frame, start_s = look(), time.thread_time()
                steering = self._step(pilot, time_ns, frame)
                self.cpu_s[role].append(time.thread_time() - start_s)
            return steering

        return steer

    @cached_property
    def trivial(self) -> dict[str, float]:
        """The angle that each trivial driver holds: always straight, and this model with its camera blanked."""
        manifest, driver = self.bundle.manifest, self.driver("blanked")
        black = from_rgb(np.zeros((manifest.camera.height, manifest.camera.width, 3), np.uint8))
        angles = [driver(round(tick * NS_PER_S / manifest.rate_hz), lambda: black) for tick in range(manifest.history)]
        return {"straight": 0.0, "blanked": angles[-1]}

    def _step(self, pilot: Pilot, time_ns: int, frame: av.VideoFrame) -> float:
        try:
            steering = pilot.step(time_ns, frame)[STEERING]
        except FleetloopError as error:
            self.fault = str(error)
            return 0.0
        if not math.isfinite(steering):
            self.fault = "The model's steering is not always a number. Train it again, with a lower learning rate."
            return 0.0
        return steering
