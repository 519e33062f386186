"""What stands in a town: buildings, trees, lamps, lights and parked cars."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from vehiclelogger.sim.chance import generator
from vehiclelogger.sim.road import Pose
from vehiclelogger.sim.town.actors import SIZES_M, Actor, Kind
from vehiclelogger.sim.town.layout import JUNCTION_M, KERB_M, PARKED_M, PAVEMENT_M, Lane, Layout

POLE_M = 6.8
"""Both past a junction's centre and right of the centre line: on the far corner's pavement."""
HEAD_M = 2.8
"""Right of the centre line, far enough that the oncoming traffic's light never hides ours."""

_BACK_M = KERB_M + PAVEMENT_M
_LAMP_SPACING_M = 30


class Fixtures:
    def __init__(self, seed: int, layout: Layout) -> None:
        random = generator(seed, "fixtures")
        block_share = random.beta(1.2, 1.2)
        counts: Counter[Kind] = Counter()
        self.actors: list[Actor] = []
        self.parked: dict[Lane, list[Actor]] = {}
        for lane in layout.lanes.values():
            first = len(self.actors)
            for kind, pose in (*_street_furniture(layout, lane), *_frontage(random, lane, block_share)):
                self.actors.append(Actor(kind, counts[kind], pose))
                counts[kind] += 1
            self.parked[lane] = [actor for actor in self.actors[first:] if actor.kind == "parked car"]
        lit = [lane for lane in layout.lanes.values() if layout.has_lights(lane.end)]
        self.heads = {
            lane: Actor("traffic light", number, lane.pose(lane.length_m + POLE_M, -HEAD_M))
            for number, lane in enumerate(lit)
        }
        """Each hangs over the lane that it governs, beyond the junction, so that it is in view from the stop line."""
        self._places_m = np.array([complex(*actor.pose[:2]) for actor in self.actors])

    def near(self, pose: Pose, range_m: float) -> list[Actor]:
        rows = np.flatnonzero(np.abs(self._places_m - complex(pose.x_m, pose.y_m)) < range_m)
        return [self.actors[row] for row in rows.tolist()]


def _street_furniture(layout: Layout, lane: Lane) -> Iterator[tuple[Kind, Pose]]:
    for along_m in lane.parked_m:
        yield "parked car", lane.pose(along_m, -PARKED_M)
    if layout.has_lights(lane.end):
        yield "pole", lane.pose(lane.length_m + POLE_M, -POLE_M)
    for along_m in range(int(JUNCTION_M) + 4, int(lane.length_m - JUNCTION_M), _LAMP_SPACING_M):
        yield "street lamp", lane.pose(along_m, 0.3 - _BACK_M)


def _frontage(random: np.random.Generator, lane: Lane, block_share: float) -> Iterator[tuple[Kind, Pose]]:
    """Along the lane's own side. It starts late, as the corner plot is the side street's."""
    is_built_up = random.random() < block_share
    along_m = _BACK_M + 14
    while True:
        building: Kind = "block" if is_built_up else "house"
        kind: Kind = "tree" if random.random() < (0.15 if is_built_up else 0.4) else building
        length_m, depth_m = (5.0, 2.0) if kind == "tree" else SIZES_M[kind][:2]
        if along_m + length_m > lane.length_m - _BACK_M - 2:
            return
        setback_m = 0.5 if kind == "block" else random.uniform(1.5, 4)
        # Every building has its front to its left.
        yield kind, lane.pose(along_m + length_m / 2, -_BACK_M - setback_m - depth_m / 2)
        along_m += length_m + (0.3 if kind == "block" else random.uniform(2, 7))
