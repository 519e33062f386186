"""All that moves or changes in a town, and the rules of the road, which the other cars and our expert share."""

import math
from collections import defaultdict
from dataclasses import dataclass

from vehiclelogger.sim.chance import generator
from vehiclelogger.sim.town.actors import FRONT_M, REAR_M, Actor, car_at
from vehiclelogger.sim.town.journey import Journey
from vehiclelogger.sim.town.layout import CRUISE_MPS, KERB_M, Lane, Layout
from vehiclelogger.sim.town.lights import Lights, Signal
from vehiclelogger.sim.town.pedestrians import Crosser, Stroller
from vehiclelogger.sim.vehicle import FULL_BRAKE_MPS2

TICK_S = 0.05
_STOP_LINE_MARGIN_M, _LEAST_MARGIN_M, _PEDESTRIAN_MARGIN_M, _CAR_MARGIN_M = 2.0, 0.7, 6.0, 4.0

_START_MPS = 5.0
_CARS_PER_LANE, _STROLLERS_PER_LANE = (0.15, 0.45), 0.5
_SPEEDING_UP_MPS2, _BRAKING_MPS2, _AMBER_BRAKING_MPS2, _FIRM_BRAKING_MPS2 = 2.0, 2.0, 2.5, 3.0
_RESPONSE_S = 0.6
_WAITING_WITHIN_M = 14.0
# This far past the stop line, a car that turns another way is no longer in ours.
_PARTED_M = 11.0


@dataclass(eq=False)
class Vehicle:
    journey: Journey
    speed_mps: float
    braking: bool = False

    @property
    def to_stop_line_m(self) -> float:
        return self.journey.leg.stop_m - self.journey.station_m - FRONT_M

    @property
    def to_crossing_m(self) -> float:
        crossing_m = self.journey.leg.crossing_m
        return math.inf if crossing_m is None else crossing_m - self.journey.station_m - FRONT_M

    @property
    def free_acceleration_mps2(self) -> float:
        """With nothing in its way."""
        limits, soon_m = self.journey.leg.limits_mps, self.journey.station_m + self.speed_mps * _RESPONSE_S
        limit_mps = limits[min(max(0, int(soon_m)), len(limits) - 1)]
        return min((limit_mps - self.speed_mps) / _RESPONSE_S, _SPEEDING_UP_MPS2)


class Traffic:
    def __init__(self, seed: int, layout: Layout) -> None:
        random = generator(seed, "traffic")
        every_lane = list(layout.lanes.values())
        lanes = [every_lane[index] for index in random.permutation(len(every_lane))]
        self._layout, self._time_s = layout, 0.0
        self.ours = Vehicle(Journey(layout, generator(seed, "route"), lanes[0], 0.0), _START_MPS)
        """The world moves it, and the others mind it."""
        self.others = [
            Vehicle(Journey(layout, generator(seed, "car", number), lane, random.uniform(0, 35)), _START_MPS)
            for number, lane in enumerate(lanes[1 : 1 + round(len(lanes) * random.uniform(*_CARS_PER_LANE))])
        ]
        self._lights = {
            node: Lights(arms, generator(seed, "lights", number))
            for number, (node, arms) in enumerate(layout.arriving.items())
            if layout.has_lights(node)
        }
        self._strollers = [
            Stroller(number, lane, -KERB_M - random.uniform(1.5, 2), random.uniform(0, 200), random.uniform(0.9, 1.6))
            for number, lane in enumerate(lanes)
            if random.random() < _STROLLERS_PER_LANE
        ]
        self._crossers: dict[Lane, Crosser] = {}
        for number, lane in enumerate(lanes, len(lanes)):
            if lane.crossing_m is not None and lane not in self._crossers:
                crosser = Crosser(number, lane, generator(seed, "pedestrian", number))
                self._crossers |= {lane: crosser, layout.opposite(lane): crosser}
        self._crossers_once = list(dict.fromkeys(self._crossers.values()))
        self._middles_m = {lane: lane.pose(lane.length_m / 2, 0)[:2] for lane in lanes}
        self._in_lane = self._sorted_into_lanes()

    def signal(self, lane: Lane) -> Signal:
        """At the lane's end. It is green where there are no lights."""
        lights = self._lights.get(lane.end)
        return lights.signal(lane) if lights else "green"

    def is_being_crossed(self, lane: Lane) -> bool:
        return lane in self._crossers and self._crossers[lane].is_on_the_road

    def tick(self) -> None:
        self._time_s += TICK_S
        self._in_lane = self._sorted_into_lanes()
        for lights in self._lights.values():
            if self._time_s >= lights.due_s:
                lights.change(self._time_s, self._is_waiting, self._is_crossing)
        journey = self.ours.journey
        if crosser := self._crossers.get(lane := journey.leg.lane):
            crosser.see_car(journey.number, lane, self.ours.to_crossing_m, TICK_S, is_safe=self._can_all_stop(lane))
        for crosser in self._crossers_once:
            crosser.step(TICK_S)
        for car, acceleration_mps2 in [(car, self.acceleration_mps2(car)) for car in self.others]:
            car.speed_mps, car.braking = max(0.0, car.speed_mps + acceleration_mps2 * TICK_S), acceleration_mps2 < -0.3
            car.journey.move_to(car.journey.station_m + car.speed_mps * TICK_S)
        self._in_lane = self._sorted_into_lanes()

    def actors(self, near_m: tuple[float, float], range_m: float) -> list[Actor]:
        """The other cars and the pedestrians, in streets whose middle is within that range."""
        near = {lane for lane, middle_m in self._middles_m.items() if math.dist(middle_m, near_m) < range_m}
        return [
            *(
                car_at(number, car.journey.pose(), car.speed_mps, braking=car.braking)
                for number, car in enumerate(self.others, 1)
                if car.journey.leg.lane in near
            ),
            *(stroller.at(self._time_s) for stroller in self._strollers if stroller.lane in near),
            *(crosser.actor() for crosser in self._crossers_once if crosser.lane in near),
        ]

    def acceleration_mps2(self, car: Vehicle) -> float:
        """What a careful driver does. It depends on nothing but what is to be seen ahead at this moment."""
        speed_mps, room_m = car.speed_mps, self.room_m(car)
        if room_m < 0.1:
            return -min(max(_BRAKING_MPS2, 5 * speed_mps**2), FULL_BRAKE_MPS2)
        # Braking evenly to a halt, by v² = 2as, which it leaves for later as long as that would be gentle.
        spare_mps = max(0.0, math.sqrt(2 * _BRAKING_MPS2 * room_m) - speed_mps)
        stopping_mps2 = spare_mps * 2 / _RESPONSE_S - speed_mps**2 / (2 * room_m)
        return max(min(car.free_acceleration_mps2, stopping_mps2), -FULL_BRAKE_MPS2)

    def room_m(self, car: Vehicle) -> float:
        """How far a car may go before it must stand."""
        journey, room_m = car.journey, 4 * CRUISE_MPS**2
        leg, to_line_m = journey.leg, car.to_stop_line_m
        signal = self.signal(leg.lane)
        can_stop = car.speed_mps**2 <= 2 * _AMBER_BRAKING_MPS2 * to_line_m
        if to_line_m > 0 and (signal == "red" or (signal == "amber" and can_stop)):
            # Rather than brake hard, it uses up some of its margin.
            firm_m = min(car.speed_mps**2 / (2 * _FIRM_BRAKING_MPS2), to_line_m - _LEAST_MARGIN_M)
            room_m = max(to_line_m - _STOP_LINE_MARGIN_M, firm_m)
        if self.is_being_crossed(leg.lane) and car.to_crossing_m > -1:
            room_m = min(room_m, car.to_crossing_m - _PEDESTRIAN_MARGIN_M)
        for lane, start_m in ((leg.lane, 0.0), (leg.next_lane, leg.length_m)):
            for other in self._in_lane.get(lane, ()):
                ahead_m = start_m + other.journey.station_m - journey.station_m
                has_parted = not start_m and other.journey.leg is not leg and other.to_stop_line_m < -_PARTED_M
                if ahead_m > 0 and not has_parted:
                    gap_m = ahead_m - FRONT_M - REAR_M - _CAR_MARGIN_M
                    room_m = min(room_m, gap_m + other.speed_mps**2 / (4 * _BRAKING_MPS2))
        return room_m

    def _sorted_into_lanes(self) -> dict[Lane, list[Vehicle]]:
        in_lane = defaultdict(list)
        for car in (self.ours, *self.others):
            in_lane[car.journey.leg.lane].append(car)
        return in_lane

    def _is_waiting(self, lane: Lane) -> bool:
        return any(0 < car.to_stop_line_m < _WAITING_WITHIN_M for car in self._in_lane.get(lane, ()))

    def _is_crossing(self, lane: Lane) -> bool:
        return any(car.to_stop_line_m <= 0 for car in self._in_lane.get(lane, ()))

    def _can_all_stop(self, lane: Lane) -> bool:
        cars = (*self._in_lane.get(lane, ()), *self._in_lane.get(self._layout.opposite(lane), ()))
        return not any(-6 < car.to_crossing_m < 4 + 2 * car.speed_mps for car in cars if car is not self.ours)
