"""The driver whom models learn from, and the pushes that give that driver something to recover from."""

import math
from collections.abc import Iterator

from vehiclelogger.sim.chance import generator
from vehiclelogger.sim.town.traffic import TICK_S
from vehiclelogger.sim.town.world import TownWorld
from vehiclelogger.sim.vehicle import Controls, pedals_for

_AIM_S, _NEAREST_AIM_M = 0.85, 4.0
_CALM_S = (7.0, 13.0)


def expert(world: TownWorld) -> Controls:
    """Pursues a point on the route's track, by the rules of the road. It has no memory, and no reaction time."""
    (x_m, y_m, heading_rad), speed_mps = world.car.pose, world.car.speed_mps
    aim = world.journey.pose(max(_NEAREST_AIM_M, speed_mps * _AIM_S))
    east_m, north_m = aim.x_m - x_m, aim.y_m - y_m
    curvature = 2 * (north_m * math.cos(heading_rad) - east_m * math.sin(heading_rad)) / (east_m**2 + north_m**2)
    pedals = pedals_for(world.traffic.acceleration_mps2(world.traffic.ours), speed_mps)
    return Controls(world.bicycle.steering_for(curvature), *pedals)


def heedless(world: TownWorld) -> Controls:
    """The best that a driver with a perfect map and no camera could do: the expert's line and speed, and no stop."""
    acceleration_mps2 = world.traffic.ours.free_acceleration_mps2
    return Controls(expert(world).steering_rad, *pedals_for(acceleration_mps2, world.car.speed_mps))


class PushedExpert:
    """Now and then something else takes the wheel or the pedals, as far as is safe, and the expert must put it right.

    A model that has seen only faultless driving does not know what to do after its own first mistake.
    """

    def __init__(self, world: TownWorld) -> None:
        self._world, self._random = world, generator(world.seed, "pushes")
        self._push: Iterator[Controls] = iter(())
        self._due_s = self._random.uniform(*_CALM_S)
        self.is_pushed = False

    def controls(self) -> Controls:
        """Call it once for each tick."""
        world = self._world
        if not self.is_pushed and world.time_s >= self._due_s:
            self._push = self._choose()
        pushed = next(self._push, None)
        if self.is_pushed and pushed is None:
            self._due_s = world.time_s + self._random.uniform(*_CALM_S)
        self.is_pushed = pushed is not None
        return pushed or expert(world)

    def _choose(self) -> Iterator[Controls]:
        if self._world.car.speed_mps < 0.1:
            return self._creep()
        chance = self._random.random()
        return self._swerve() if chance < 0.65 else self._stall() if chance < 0.85 else self._surge()

    def _swerve(self) -> Iterator[Controls]:
        world, leg = self._world, self._world.journey.leg
        station_m, opposite = world.journey.station_m, world.layout.opposite(leg.lane)
        is_narrow = (leg.parked_m or opposite.parked_m) and station_m < leg.stop_m - 15
        side = self._random.choice([-1, 1])
        curvature = side * self._random.uniform(0.02, 0.052) * (0.35 if is_narrow else 1)
        end_m, end_s = world.journey.travelled_m + self._random.uniform(3.5, 5.5), world.time_s + 1.5
        while world.journey.travelled_m < end_m and world.time_s < end_s:
            bend = leg.line.curvature(world.journey.station_m + 1) if world.journey.leg is leg else 0.0
            yield expert(world)._replace(steering_rad=world.bicycle.steering_for(bend + curvature))

    def _stall(self) -> Iterator[Controls]:
        """Without these, a model learns that a car which stands goes on standing."""
        world, slowest_mps = self._world, max(0.0, self._random.uniform(-5, 4))
        while world.car.speed_mps > slowest_mps:
            yield expert(world)._replace(throttle=0.0, brake=0.6)
        yield from [expert(world)._replace(throttle=0.0, brake=0.3)] * round(0.5 / TICK_S) * (slowest_mps == 0)

    def _surge(self) -> Iterator[Controls]:
        """Too fast, or too late on the brake, as long as firm braking will still do."""
        world = self._world
        for _ in range(round(self._random.uniform(0.4, 0.9) / TICK_S)):
            if world.traffic.room_m(world.traffic.ours) < world.car.speed_mps**2 / 7:
                return
            yield expert(world)._replace(throttle=0.6, brake=0.0)

    def _creep(self) -> Iterator[Controls]:
        """Closer to what the car waits for than the expert would go."""
        world, ours = self._world, self._world.traffic.ours
        end_m = world.journey.travelled_m + self._random.uniform(0.2, 1.1)
        while (
            world.journey.travelled_m < end_m and world.traffic.room_m(ours) < 1 and not 0 < ours.to_stop_line_m < 0.8
        ):
            yield expert(world)._replace(throttle=0.7 * (world.car.speed_mps < 1.0), brake=0.0)
