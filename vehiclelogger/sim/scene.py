"""What a simulated car drives through, and who drives it."""

from collections.abc import Mapping, Sequence
from typing import Protocol
from uuid import UUID

from vehiclelogger.runs.messages import Event, Message
from vehiclelogger.sim.camera import Pinhole
from vehiclelogger.sim.chance import generator
from vehiclelogger.sim.driver import Driver
from vehiclelogger.sim.night import Light
from vehiclelogger.sim.render import Pixels, Renderer
from vehiclelogger.sim.specification import CAMERA
from vehiclelogger.sim.truth import depth_record
from vehiclelogger.sim.vehicle import CarState, Controls
from vehiclelogger.sim.world import World

OFF_ROAD_M = 6.0


class Physics(Protocol):
    time_ns: int
    car: CarState

    @property
    def time_s(self) -> float: ...

    def step(self, controls: Controls) -> None: ...


class Scene(Protocol):
    name: str
    drive_id: UUID
    """The same for every drive in one place, which keeps the place in one dataset split."""
    cameras: Mapping[str, Pinhole]

    @property
    def world(self) -> Physics: ...

    @property
    def is_pushed(self) -> bool:
        """Whether the controls are not the driver's choice just now. The car then says that it is commanded."""

    def controls(self) -> Controls:
        """What the driver does. Call it once for each step of the world."""

    def readings(self) -> CarState:
        """The car as its own sensors report it."""

    def notes(self, now_ns: int) -> Sequence[Message]:
        """What the run gets beside the sensors' messages. Call it every 50 ms, before `pictures`."""

    def pictures(self) -> Mapping[str, Pixels]:
        """Those that are due, by camera."""


def put_back(now_ns: int) -> Event:
    return Event(now_ns, "intervention", "The car left the road and was put back in its lane.")


class CountryRoad:
    is_pushed = False

    def __init__(
        self, seed: int, camera: Pinhole | None = None, *, light: Light = "day", gusts: bool = True, truth: bool = False
    ) -> None:
        self.name = f"Simulated road {seed}" + ("" if light == "day" else f", {light.replace('-', ' ')}")
        self.drive_id = UUID(
            bytes=generator(seed, "drive" if light == "day" else f"drive by {light}").bytes(16), version=4
        )
        self.cameras: Mapping[str, Pinhole] = {CAMERA: camera or Pinhole()}
        self.world = World(seed, gusts=gusts)
        self._driver, self._with_truth = Driver(seed), truth
        self._renderer = Renderer(seed, self.world.road, self.cameras[CAMERA], light=light)

    def controls(self) -> Controls:
        return self._driver.controls(self.world)

    def readings(self) -> CarState:
        return self.world.car

    def notes(self, now_ns: int) -> Sequence[Message]:
        world, notes = self.world, list[Message]()
        if abs(world.lane.offset_m) > OFF_ROAD_M:
            world.recentre()
            notes.append(put_back(now_ns))
        if self._with_truth:
            notes.append(depth_record(CAMERA, now_ns, self._renderer.depth_m(world.car.pose, world.lane.station_m)))
        return notes

    def pictures(self) -> Mapping[str, Pixels]:
        return {CAMERA: self._renderer.render(self.world.car.pose, self.world.lane.station_m)}
