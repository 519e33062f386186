"""One model's place in the car during a run: its process, its streams and its record."""

import logging
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from vehiclelogger.driving.bundle import BundleManifest
from vehiclelogger.driving.process import Duty
from vehiclelogger.driving.runner import LOWEST_PRIORITY, Answer, ModelRunner
from vehiclelogger.driving.store import StoredModel
from vehiclelogger.driving.tally import Tally
from vehiclelogger.recording.car import Car
from vehiclelogger.runs.messages import BESIDE_PREFIX, SHADOW_PREFIX, Event, Message, Samples

logger = logging.getLogger(__name__)

_NICENESS = {SHADOW_PREFIX: 5, BESIDE_PREFIX: LOWEST_PRIORITY}


class Prediction(NamedTuple):
    time_ns: int
    """When its frame arrived."""
    outputs: Mapping[str, float]


class Occupant(NamedTuple):
    model: StoredModel
    manifest: BundleManifest
    tally: Tally
    prefix: str

    @property
    def cameras(self) -> list[str]:
        return [camera.name for camera in (self.manifest.camera, *self.manifest.other_cameras)]

    @property
    def units(self) -> dict[str, str]:
        return {output.name: output.unit for output in self.manifest.outputs}


class Seat:
    def __init__(
        self,
        occupant: Occupant,
        car: Car,
        write: Callable[[Message], None],
        on_prediction: Callable[[Prediction], None] | None,
    ) -> None:
        self.occupant = occupant
        self.latest: Prediction | None = None
        self.problem = ""
        self.streams = occupant.manifest.streams | {occupant.manifest.camera.stream}
        self._car, self._write, self._on_prediction = car, write, on_prediction
        self.is_comparable = occupant.units.get("steering") == car.manifest.vehicle.steering_unit
        duty = Duty("predict", occupant.model.path, car.profile.model.provider)
        # A car that keeps its own time waits for the model, which then takes nothing from the recording.
        niceness = 0 if car.keeps_own_time else _NICENESS[occupant.prefix]
        self.runner = ModelRunner(duty, occupant.manifest.camera.name, niceness, self._answered, self._failed)

    def _answered(self, answer: Answer) -> None:
        picture, outputs, moment, tally = answer.picture, answer.content, answer.moment, self.occupant.tally
        assert isinstance(outputs, dict)
        prediction = Prediction(picture.time_ns, outputs)
        if self._on_prediction:
            self._on_prediction(prediction)
        if not all(map(math.isfinite, outputs.values())):
            tally.count_fault()
            self.latest, self.problem = None, f"Model {tally.version} gives values that are not finite."
            return
        self.latest, self.problem = prediction, ""
        latency_ns = answer.work_ns if self._car.keeps_own_time else self._car.clock() - picture.time_ns
        drivers = moment.drivers_steering if self.is_comparable else None
        disagreement = None if drivers is None else outputs["steering"] - drivers
        tally.predicted(picture.time_ns, latency_ns, moment.speed_mps, disagreement)
        time_ns, stamp_ns = np.array([picture.time_ns]), np.array([picture.stamp_ns])
        for name, value in outputs.items():
            self._write(Samples(self.occupant.prefix + name, picture.clock, time_ns, stamp_ns, np.array([value])))

    def _failed(self, cause: str) -> None:
        tally = self.occupant.tally
        tally.count_fault()
        self.latest, self.problem = None, f"Model {tally.version} stopped: {cause}"
        logger.error("%s", self.problem)
        self._write(Event(self._car.clock(), "model", self.problem))
