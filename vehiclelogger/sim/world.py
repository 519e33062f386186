"""The truth: one car on one road, advanced in fixed steps."""

from vehiclelogger.sim.disturbances import Disturbances
from vehiclelogger.sim.road import LanePosition, Road
from vehiclelogger.sim.specification import simulated_bicycle
from vehiclelogger.sim.vehicle import CarState, Controls
from vehiclelogger.units import NS_PER_MS, NS_PER_S

STEP_NS = 10 * NS_PER_MS
STEP_S = STEP_NS / NS_PER_S
CRUISE_MPS = 50 / 3.6


class World:
    def __init__(self, seed: int, *, speed_mps: float = CRUISE_MPS, gusts: bool = True) -> None:
        self.road = Road(seed)
        self.bicycle = simulated_bicycle()
        self.time_ns = 0
        self.car = CarState(self.road.pose(0), speed_mps)
        self.lane = LanePosition(0.0, 0.0, 0.0)
        self._disturbances = Disturbances(seed, gusts=gusts)

    @property
    def time_s(self) -> float:
        return self.time_ns / NS_PER_S

    def step(self, controls: Controls) -> None:
        push = self._disturbances.push(self.time_s, self.lane.station_m, self.car.speed_mps)
        self.car = self.bicycle.step(self.car, controls, push, STEP_S)
        self.lane = self.road.locate(self.car.pose, self.lane.station_m)
        self.time_ns += STEP_NS

    def recentre(self) -> None:
        """Put the car back in the middle of its lane, pointing along it."""
        self.car = self.car._replace(pose=self.road.pose(self.lane.station_m))
        self.lane = LanePosition(self.lane.station_m, 0.0, 0.0)
