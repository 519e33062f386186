"""A town for the simulated car to drive through, with the expert at the wheel."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from uuid import UUID

from vehiclelogger.runs.messages import Message
from vehiclelogger.runs.reader import Run
from vehiclelogger.sim.camera import Pinhole
from vehiclelogger.sim.chance import generator
from vehiclelogger.sim.record import record_scene
from vehiclelogger.sim.render import Pixels
from vehiclelogger.sim.scene import put_back
from vehiclelogger.sim.town.expert import PushedExpert
from vehiclelogger.sim.town.instruments import Instruments, picture_period_ns
from vehiclelogger.sim.town.looks import Conditions
from vehiclelogger.sim.town.render import TownRenderer
from vehiclelogger.sim.town.truth import truth_records
from vehiclelogger.sim.town.world import OFF_ROUTE_M, TownWorld
from vehiclelogger.sim.vehicle import CarState, Controls

_STREETS_AHEAD = 3


class Town:
    def __init__(
        self,
        seed: int,
        cameras: Mapping[str, Pinhole] | None = None,
        conditions: Conditions | None = None,
        *,
        rate_hz: float = 20,
        truth: bool = False,
    ) -> None:
        self._period_ns, self._with_truth = picture_period_ns(rate_hz), truth
        self.world = TownWorld(seed)
        self._renderer = TownRenderer(self.world, cameras, conditions)
        self.name = f"Simulated town {seed}, {self._renderer.looks.conditions}"
        self.drive_id = UUID(bytes=generator(seed, "town drive").bytes(16), version=4)
        self.cameras: Mapping[str, Pinhole] = self._renderer.cameras
        self._driver, self._instruments = PushedExpert(self.world), Instruments(self.world)
        self._controls = Controls(0.0)
        self._routed_leg: int | None = None

    @property
    def is_pushed(self) -> bool:
        return self._driver.is_pushed

    def controls(self) -> Controls:
        if self.world.is_at_tick:
            self._controls = self._driver.controls()
        return self._controls

    def readings(self) -> CarState:
        return self._instruments.readings()

    def notes(self, now_ns: int) -> Sequence[Message]:
        world, notes = self.world, list[Message]()
        if abs(world.lane.offset_m) > OFF_ROUTE_M:
            world.recentre()
            notes.append(put_back(now_ns))
        if (number := world.journey.number) != self._routed_leg:
            self._routed_leg = number
            notes.append(self._instruments.route(max(number - 1, 0), number + _STREETS_AHEAD).record(now_ns))
        if self._with_truth and self._is_picture_due:
            notes += truth_records(world, self._renderer, now_ns)
        return notes

    def pictures(self) -> Mapping[str, Pixels]:
        return self._renderer.pictures() if self._is_picture_due else {}

    @property
    def _is_picture_due(self) -> bool:
        return self.world.time_ns % self._period_ns == 0


def record_town(
    folder: Path,
    *,
    seed: int,
    seconds: float,
    rate_hz: float = 20,
    cameras: Mapping[str, Pinhole] | None = None,
    conditions: Conditions | None = None,
    truth: bool = False,
) -> Run:
    town = Town(seed, cameras, conditions, rate_hz=rate_hz, truth=truth)
    return record_scene(folder, town, seed=seed, seconds=seconds)
