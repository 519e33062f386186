"""Whatever steers: a bundle on the car's runtime, or a trivial driver that it must beat."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import av
import numpy as np

from vehiclelogger.driving.bundle import Bundle, Inputs
from vehiclelogger.driving.preprocess import Ticker
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.driving.senses import Sensing
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.messages import CAMERA_PREFIX
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.units import NS_PER_S

if TYPE_CHECKING:
    from pipelines.gate.clips import Clip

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

    def driver(self, role: str, clip: "Clip | None" = None) -> Driver:
        """One with no memory, which takes the place of the last in that role. The clip gives its other inputs."""
        ask = self.outputs(role, clip)
        return lambda time_ns, look: ask(time_ns, look).get(STEERING, 0.0)

    def outputs(
        self, role: str, clip: "Clip | None", *, blind: bool = False
    ) -> Callable[[int, Look], dict[str, float]]:
        """The same with every output. There are none after a fault."""
        if self.fault:
            return lambda _time_ns, _look: {}
        if role not in self._pilots:
            self._pilots[role] = Pilot(self.bundle)
        manifest, pilot = self.bundle.manifest, self._pilots[role]
        ticker, senses = Ticker(manifest.rate_hz), clip.senses(manifest) if clip else None
        outputs: dict[str, float] = {}
        pilot.reset()

        def ask(time_ns: int, look: Look) -> dict[str, float]:
            nonlocal outputs
            if ticker.ticks(time_ns) and not self.fault:
                frame, start_s = self._black if blind else look(), time.thread_time()
                outputs = self._step(pilot, time_ns, frame, _Blinded(senses) if blind and senses else senses)
                self.cpu_s[role].append(time.thread_time() - start_s)
            return outputs

        return ask

    @cached_property
    def trivial(self) -> dict[str, float]:
        """The angle that each trivial driver holds: always straight, and this model with its camera blanked."""
        manifest, driver = self.bundle.manifest, self.driver("blanked")
        times_ns = (round(tick * NS_PER_S / manifest.rate_hz) for tick in range(manifest.history))
        return {"straight": 0.0, "blanked": [driver(time_ns, lambda: self._black) for time_ns in times_ns][-1]}

    @cached_property
    def _black(self) -> av.VideoFrame:
        camera = self.bundle.manifest.camera
        return from_rgb(np.zeros((camera.height, camera.width, 3), np.uint8))

    def _step(self, pilot: Pilot, time_ns: int, frame: av.VideoFrame, senses: Sensing | None) -> dict[str, float]:
        try:
            outputs = pilot.step(time_ns, frame, senses)
        except FleetloopError as error:
            self.fault = str(error)
            return {}
        if not math.isfinite(outputs[STEERING]):
            self.fault = "The model's steering is not always a number. Train it again, with a lower learning rate."
            return {}
        return outputs


@dataclass(frozen=True)
class _Blinded:
    senses: Sensing

    def at(self, time_ns: int) -> Inputs:
        inputs = self.senses.at(time_ns).items()
        return {name: np.zeros_like(each) if name.startswith(CAMERA_PREFIX) else each for name, each in inputs}
