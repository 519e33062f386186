"""The things in a town that have a place and can be hit."""

import math
from typing import Literal, NamedTuple

from vehiclelogger.sim.road import Pose

Kind = Literal["car", "parked car", "pedestrian", "traffic light", "pole", "street lamp", "tree", "house", "block"]

CAR_SIZE_M = (4.5, 1.8, 1.5)
FRONT_M = 3.6
"""From a car's rear axle, which is its pose, to its front bumper."""
REAR_M = CAR_SIZE_M[0] - FRONT_M

SIZES_M: dict[Kind, tuple[float, float, float]] = {
    "car": CAR_SIZE_M,
    "parked car": CAR_SIZE_M,
    "pedestrian": (0.5, 0.7, 1.85),
    "traffic light": (0.3, 4.8, 1.8),
    "pole": (0.25, 0.25, 5.2),
    "street lamp": (0.2, 0.2, 6.0),
    "tree": (0.4, 0.4, 6.0),
    "house": (9.0, 7.0, 6.0),
    "block": (14.0, 10.0, 10.0),
}
"""Length, width and height. Of a tree only the trunk counts; buildings and trees vary about these."""


class Actor(NamedTuple):
    kind: Kind
    number: int
    """Among those of its kind."""
    pose: Pose
    """Of its middle."""
    speed_mps: float = 0.0
    state: str = ""
    """What it shows: a light's colour, "braking", or a pedestrian's "stride"."""


def car_at(number: int, axle: Pose, speed_mps: float, *, braking: bool) -> Actor:
    x, y, heading = axle
    ahead_m = FRONT_M - CAR_SIZE_M[0] / 2
    middle = Pose(x + ahead_m * math.cos(heading), y + ahead_m * math.sin(heading), heading)
    return Actor("car", number, middle, speed_mps, "braking" * braking)


def touch(first: Actor, second: Actor) -> bool:
    """Two rectangles overlap unless a side of one has all of the other beyond it."""
    east_m, north_m = second.pose.x_m - first.pose.x_m, second.pose.y_m - first.pose.y_m
    turned_rad = second.pose.heading_rad - first.pose.heading_rad
    along, across = abs(math.cos(turned_rad)), abs(math.sin(turned_rad))
    for one, other in ((first, second), (second, first)):
        (length_m, width_m, _), (other_length_m, other_width_m, _) = SIZES_M[one.kind], SIZES_M[other.kind]
        cos, sin = math.cos(one.pose.heading_rad), math.sin(one.pose.heading_rad)
        if (
            2 * abs(east_m * cos + north_m * sin) > length_m + other_length_m * along + other_width_m * across
            or 2 * abs(north_m * cos - east_m * sin) > width_m + other_length_m * across + other_width_m * along
        ):
            return False
    return True
