"""What lies along a road, made a stretch at a time. A stretch depends on nothing but the seed and its number."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vehiclelogger.sim import shapes
from vehiclelogger.sim.chance import generator
from vehiclelogger.sim.road import LANE_WIDTH_M, Pose, Road
from vehiclelogger.sim.shapes import Face, Paint
from vehiclelogger.sim.sky import Colour, Weather, blend

STRETCH_M = 48
_STRETCHES_IN_DISTRICT = 4
# Traffic keeps to the right: the car's lane is centred on offset 0, and the oncoming lane lies to its left.
_RIGHT_EDGE_M, _MIDDLE_M, _LEFT_EDGE_M = -LANE_WIDTH_M / 2, LANE_WIDTH_M / 2, LANE_WIDTH_M * 1.5
_FIELD_M = 60.0

GRASSES = np.array([(92, 136, 62), (112, 146, 66), (76, 120, 62), (140, 148, 78), (166, 156, 96)], float)
_CROPS = np.array([(200, 176, 96), (134, 108, 78), (204, 192, 72), (84, 132, 60), (124, 160, 74)], float)
LEAVES = np.array([(70, 122, 54), (92, 138, 56), (58, 108, 60), (120, 140, 54), (176, 128, 52)], float)
WALLS = np.array([(238, 230, 212), (226, 200, 156), (180, 104, 82), (206, 212, 216), (240, 238, 234)], float)
ROOFS = np.array([(164, 78, 58), (86, 88, 98), (126, 84, 64)], float)
WHITE, YELLOW = np.array([236.0, 236, 230]), np.array([232.0, 196, 78])
_GRAVEL = np.array([156.0, 146, 126])


@dataclass(frozen=True, eq=False)
class Stretch:
    ground: list[Paint]
    """In the order of painting."""
    distant_ground: list[Paint]
    """The same with less detail."""
    faces: list[Face]


@dataclass(frozen=True, eq=False)
class _District:
    """The style that a few stretches share."""

    grass: Colour
    asphalt: Colour
    middle_line: Colour
    dash_m: float
    """Of every 12 m of the middle line, how much is painted."""
    line_width_m: float
    shoulder_m: float
    trees: float
    conifer_share: float
    houses: float


class Scenery:
    def __init__(self, seed: int, road: Road, weather: Weather) -> None:
        self._seed, self._road, self._weather = seed, road, weather
        self.grass: Colour = generator(seed, "grass").choice(GRASSES)

    def stretch(self, number: int) -> Stretch:
        random = generator(self._seed, "stretch", number)
        district = self._district(number // _STRETCHES_IN_DISTRICT)
        start_m = number * STRETCH_M
        fields = [blend(district.grass, random.choice(_CROPS), random.random() ** 2) for _ in range(2)]
        faces, shadows = self._roadside(random, district, start_m)
        near = self._ground(district, fields, start_m, step_m=3)
        near.insert(2, Paint(np.reshape(shadows, (-1, shapes.CORNERS, 2)), district.grass * 0.72))
        return Stretch(
            [*near, *self._markings(district, start_m)], self._ground(district, fields, start_m, step_m=12), faces
        )

    def _district(self, number: int) -> _District:
        random = generator(self._seed, "district", number)
        # Farmland, a wood or a village.
        trees, houses = random.choice([(2.0, 0.15), (7.0, 0.0), (2.5, 1.6)], p=[0.4, 0.35, 0.25])
        return _District(
            grass=blend(self.grass, random.choice(GRASSES), 0.5),
            asphalt=random.uniform(72, 128) + random.uniform(-5, 5) * np.array([1.0, 0, -1]),
            middle_line=YELLOW if random.random() < 0.3 else WHITE,
            dash_m=random.choice([3, 3, 6, 6, 12]),
            line_width_m=random.uniform(0.11, 0.17),
            shoulder_m=random.uniform(0.3, 1.0),
            trees=trees,
            conifer_share=random.beta(0.6, 0.9),
            houses=houses,
        )

    def _strips(self, stations_m: ArrayLike, *spans_m: tuple[float, float]) -> NDArray[np.float64]:
        """For each span of offsets, the outline of a band along the road."""
        sides = self._road.points(stations_m, np.array(spans_m)[..., None])
        return np.concatenate([sides[:, 0], sides[:, 1, ::-1]], axis=1)

    def _ground(self, district: _District, fields: list[Colour], start_m: int, step_m: int) -> list[Paint]:
        stations = range(start_m, start_m + STRETCH_M + 1, step_m)
        coarse = range(start_m, start_m + STRETCH_M + 1, 12)
        right, left = _RIGHT_EDGE_M - 0.35, _LEFT_EDGE_M + 0.35
        shoulders = (right - district.shoulder_m, left + district.shoulder_m)
        return [
            Paint(self._strips(coarse, (right - _FIELD_M, right - 4)), fields[0]),
            Paint(self._strips(coarse, (left + 4, left + _FIELD_M)), fields[1]),
            Paint(self._strips(stations, shoulders), blend(_GRAVEL, district.grass, 0.25)),
            Paint(self._strips(stations, (right, left)), district.asphalt),
        ]

    def _markings(self, district: _District, start_m: int) -> list[Paint]:
        def line(offset_m: float) -> tuple[float, float]:
            return offset_m - district.line_width_m / 2, offset_m + district.line_width_m / 2

        edges = self._strips(range(start_m, start_m + STRETCH_M + 1, 3), line(_RIGHT_EDGE_M), line(_LEFT_EDGE_M))
        dashes = [
            self._strips(np.arange(dash_m, dash_m + district.dash_m + 1, 3), line(_MIDDLE_M))
            for dash_m in range(start_m, start_m + STRETCH_M, 12)
        ]
        return [Paint(edges, WHITE), Paint(np.concatenate(dashes), district.middle_line)]

    def _roadside(
        self, random: np.random.Generator, district: _District, start_m: int
    ) -> tuple[list[Face], list[NDArray[np.float64]]]:
        def place(station_m: float, side: int, clearance_m: float) -> tuple[float, float]:
            offset_m = _LEFT_EDGE_M + clearance_m if side else _RIGHT_EDGE_M - clearance_m
            x, y = self._road.points(start_m + station_m, offset_m)[0].tolist()
            return x, y

        faces = [
            face for along_m in (0, 24) for side in (0, 1) for face in shapes.marker_post(place(along_m, side, 1.4))
        ]
        shadows = []
        for _ in range(random.poisson(district.trees)):
            at = place(random.uniform(0, STRETCH_M), int(random.integers(2)), 4 + 36 * random.random() ** 2)
            height_m, leaves = random.uniform(5, 10), blend(LEAVES[0], random.choice(LEAVES), random.random())
            if random.random() < district.conifer_share:
                faces += shapes.conifer(at, height_m * 1.25, blend(leaves, (40, 96, 70), 0.7))
            else:
                faces += shapes.broadleaf(random, at, height_m, leaves)
            shadows.append(shapes.shadow(at, height_m * 0.24))
        for plot in random.permutation(4)[: random.poisson(district.houses)].tolist():
            along_m = 12 + 24 * (plot // 2)
            heading_rad = self._road.pose(start_m + along_m).heading_rad
            pose = Pose(*place(along_m, plot % 2, random.uniform(10, 17)), heading_rad)
            faces += shapes.house(
                random, pose, random.choice(WALLS), random.choice(ROOFS), self._weather.sun_bearing_rad
            )
        return faces, shadows
