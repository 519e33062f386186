"""The truth: our car in a town, advanced in fixed steps."""

from vehiclelogger.sim.road import LanePosition
from vehiclelogger.sim.specification import simulated_bicycle
from vehiclelogger.sim.town.actors import Actor, car_at
from vehiclelogger.sim.town.fixtures import Fixtures
from vehiclelogger.sim.town.layout import Layout
from vehiclelogger.sim.town.traffic import TICK_S, Traffic
from vehiclelogger.sim.vehicle import CarState, Controls, Push
from vehiclelogger.sim.world import STEP_NS, STEP_S
from vehiclelogger.units import NS_PER_S

TICK_NS = round(TICK_S * NS_PER_S)
"""Our car moves at every step, and all else at every tick."""
OFF_ROUTE_M = 7.0

_NOTICED_M = 120.0
_NO_PUSH = Push()


class TownWorld:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.layout = Layout(seed)
        self.fixtures = Fixtures(seed, self.layout)
        self.traffic = Traffic(seed, self.layout)
        self.journey = self.traffic.ours.journey
        self.bicycle = simulated_bicycle()
        self.time_ns = 0
        self.car = CarState(self.journey.pose(), self.traffic.ours.speed_mps)
        self.lane = LanePosition(0.0, 0.0, 0.0)
        """Relative to the route's track, at the last tick."""
        self._actors: list[Actor] | None = None

    @property
    def time_s(self) -> float:
        return self.time_ns / NS_PER_S

    @property
    def is_at_tick(self) -> bool:
        return self.time_ns % TICK_NS == 0

    def step(self, controls: Controls) -> None:
        self.car = self.bicycle.step(self.car, controls, _NO_PUSH, STEP_S)
        self.time_ns += STEP_NS
        if self.is_at_tick:
            self.lane = self.journey.leg.line.locate(self.car.pose, self.journey.station_m)
            self.journey.move_to(self.lane.station_m)
            self.traffic.ours.speed_mps = self.car.speed_mps
            self.traffic.tick()
            self._actors = None

    def recentre(self) -> None:
        """Put the car back on its route."""
        self.car = self.car._replace(pose=self.journey.pose())
        self.lane = LanePosition(self.journey.station_m, 0.0, 0.0)

    def our_car(self) -> Actor:
        return car_at(0, self.car.pose, self.car.speed_mps, braking=self.car.brake > 0)

    def actors(self) -> list[Actor]:
        """The other cars and the pedestrians round about."""
        if self._actors is None:
            self._actors = self.traffic.actors(self.car.pose[:2], _NOTICED_M)
        return self._actors

    def lights(self) -> list[Actor]:
        """Those at both ends of our street, and at the end of the next. Any other is too far to be seen."""
        leg, heads = self.journey.leg, self.fixtures.heads
        lanes = [
            lane for node in (leg.lane.start, leg.lane.end, leg.next_lane.end) for lane in self.layout.arriving[node]
        ]
        return [heads[lane]._replace(state=self.traffic.signal(lane)) for lane in lanes if lane in heads]
