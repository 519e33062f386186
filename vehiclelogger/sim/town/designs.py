"""What the town's things look like. Each is built about its own middle, with x ahead and y to its left."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from vehiclelogger.sim import shapes
from vehiclelogger.sim.chance import generator
from vehiclelogger.sim.road import Pose
from vehiclelogger.sim.scenery import LEAVES, ROOFS, WALLS
from vehiclelogger.sim.shapes import CORNERS, Face, cutout, upright
from vehiclelogger.sim.sky import Colour, blend
from vehiclelogger.sim.town.actors import CAR_SIZE_M, SIZES_M, Kind
from vehiclelogger.sim.town.fixtures import HEAD_M, POLE_M

Span = tuple[float, float]
Design = tuple[Kind, int, str]
"""A kind, which of its variants, and the state that it shows."""

VARIANTS: dict[Kind, int] = {"car": 10, "parked car": 10, "pedestrian": 10, "tree": 6, "house": 8, "block": 8}
HEAD_HEIGHT_M = 5.2

_HERE = (0.0, 0.0)
_DARK, _METAL, _GLASS = np.array([26.0, 26, 30]), np.array([96.0, 100, 106]), np.array([52.0, 66, 84])
_PAINTS = np.array(
    [(232, 232, 228), (168, 172, 178), (62, 66, 76), (176, 40, 38), (40, 80, 168), (226, 182, 48), (44, 118, 96)], float
)
_COATS = np.array(
    [(236, 60, 48), (250, 200, 40), (50, 120, 240), (240, 120, 30), (220, 70, 190), (40, 200, 190)], float
)
_SKINS = np.array([(238, 198, 168), (196, 142, 104), (124, 84, 60)], float)
_SIGNALS = {"red": (1, (255.0, 36, 28)), "amber": (0, (255.0, 190, 20)), "green": (-1, (30.0, 255, 130))}
_LAMP_RADIUS_M, _LAMP_RANGE_M = 0.76, 85.0


def designs(seed: int, *, night: bool) -> dict[Design, list[Face]]:
    random = generator(seed, "designs")

    def some(colours: Colour, spread: float = 14) -> Colour:
        return np.asarray(np.clip(random.choice(colours) + random.uniform(-spread, spread, 3), 0, 255))

    made: dict[Design, list[Face]] = {("pole", 0, ""): _pole(), ("street lamp", 0, ""): _street_lamp(night)}
    made |= {("traffic light", 0, signal): _head(signal) for signal in _SIGNALS}
    for number in range(VARIANTS["car"]):
        paint, roof_m = some(_PAINTS), CAR_SIZE_M[2] + random.uniform(-0.05, 0.15)
        made["parked car", number, ""] = _car(some(_PAINTS), roof_m, lit=False, braking=False)
        for state in ("", "braking"):
            made["car", number, state] = _car(paint, roof_m, lit=night, braking=bool(state))
    for number in range(VARIANTS["pedestrian"]):
        coat, skin = some(_COATS), some(_SKINS)
        clothes = coat, blend(coat, some(_PAINTS), 0.6), skin
        made |= {("pedestrian", number, state): _pedestrian(*clothes, stride=bool(state)) for state in ("", "stride")}
    for number in range(VARIANTS["tree"]):
        height_m, leaves = random.uniform(5, 8), blend(LEAVES[0], some(LEAVES), random.random())
        is_conifer = random.random() < 0.25
        made["tree", number, ""] = (
            shapes.conifer(_HERE, height_m, leaves) if is_conifer else shapes.broadleaf(random, _HERE, height_m, leaves)
        )[:3]
    for number in range(VARIANTS["house"]):
        house = shapes.house(random, Pose(0, 0, 0), some(WALLS), some(ROOFS), random.uniform(0, math.tau))
        made["house", number, ""] = [
            _window(random, face, night) if face.range_m < math.inf else face for face in house
        ]
        made["block", number, ""] = _block(random, some(WALLS, 24) * random.uniform(0.7, 1), night)
    return made


def _face(corners: ArrayLike, colour: Colour, range_m: float = math.inf, *, glows: bool = False) -> Face:
    return Face(np.pad(shapes.padded(corners), ((0, 0), (0, 1))), colour, _HERE, range_m, one_sided=True, glows=glows)


def _panel(side: int, out_m: float, across_m: Span, up_m: Span, colour: Colour, range_m: float = math.inf) -> Face:
    """An upright rectangle that faces ahead, left, back or right, for a `side` from 0 to 3."""
    cos, sin = round(math.cos(side * math.pi / 2)), round(math.sin(side * math.pi / 2))
    (first, last), (low, high) = across_m, up_m
    corners = [(out_m, first, low), (out_m, last, low), (out_m, last, high), (out_m, first, high)]
    shade = (0.95, 0.85, 0.9, 0.75)[side]
    return _face([(out * cos - on * sin, out * sin + on * cos, up) for out, on, up in corners], colour * shade, range_m)


def _box(
    half_length_m: float, half_width_m: float, up_m: Span, colour: Colour, range_m: float = math.inf
) -> list[Face]:
    """Its four sides."""
    halves = [(half_length_m, half_width_m), (half_width_m, half_length_m)] * 2
    return [_panel(side, out, (-half, half), up_m, colour, range_m) for side, (out, half) in enumerate(halves)]


def _flat(half_length_m: float, half_width_m: float, up_m: float, colour: Colour, range_m: float) -> Face:
    signs = ((-1, -1), (1, -1), (1, 1), (-1, 1))
    return _face([(x * half_length_m, y * half_width_m, up_m) for x, y in signs], colour, range_m)


def _glowing(face: Face, colour: ArrayLike) -> Face:
    return replace(face, colour=np.asarray(colour, np.float64), glows=True)


def _car(paint: Colour, roof_m: float, *, lit: bool, braking: bool) -> list[Face]:
    half_length, half_width, waist = CAR_SIZE_M[0] / 2, CAR_SIZE_M[1] / 2, 0.95
    faces = [
        *_box(half_length - 0.45, half_width - 0.03, (0, 0.3), _DARK, 60),
        *_box(half_length, half_width, (0.28, waist), paint),
        _flat(half_length, half_width, waist, paint, 45),
        *_box(1.25, half_width - 0.1, (waist, roof_m), paint),
        *_box(1.26, half_width - 0.2, (waist + 0.05, roof_m - 0.1), _GLASS, 70)[::2],
        *_box(1.1, half_width - 0.09, (waist + 0.05, roof_m - 0.1), _GLASS, 45)[1::2],
    ]
    for across_m in ((-0.86, -0.42), (0.42, 0.86)):
        head = _panel(0, half_length, across_m, (0.58, 0.84), np.full(3, 230.0), 110 if lit else 40)
        tail = _panel(2, half_length, across_m, (0.6, 0.88), np.array([130.0, 24, 24]), 70 if lit or braking else 40)
        faces.append(_glowing(head, (255, 250, 220)) if lit else head)
        faces.append(_glowing(tail, (255, 50, 40) if braking else (170, 24, 20)) if lit or braking else tail)
    return faces


def _pedestrian(coat: Colour, trousers: Colour, skin: Colour, *, stride: bool) -> list[Face]:
    _, width_m, height_m = SIZES_M["pedestrian"]
    half, foot = width_m / 2, 0.42 if stride else 0.28
    legs = [[(0, side * foot), (0, side * (foot - 0.26)), (0.95, 0), (0.95, side * 0.28)] for side in (-1, 1)]
    angles = np.arange(CORNERS) * math.tau / CORNERS
    head = np.column_stack([height_m - 0.16 + 0.16 * np.sin(angles), 0.14 * np.cos(angles)])
    return [
        *(cutout(_HERE, leg, trousers, 75) for leg in legs),
        cutout(_HERE, [(0.8, -half), (0.8, half), (1.42, half), (1.54, 0.2), (1.54, -0.2), (1.42, -half)], coat, 75),
        cutout(_HERE, head, skin, 55),
    ]


def _pole() -> list[Face]:
    return [upright(_HERE, 0, HEAD_HEIGHT_M, SIZES_M["pole"][1], _METAL * 0.7, _LAMP_RANGE_M)]


def _head(signal: str) -> list[Face]:
    """Three lamps side by side, red on the left. They are far larger than real ones, for a camera of few pixels."""
    depth_m, width_m, height_m = SIZES_M["traffic light"]
    place, colour = _SIGNALS[signal]
    angles = (np.arange(CORNERS) + 0.5) * math.tau / CORNERS
    across_m, up_m = place * width_m / 3 - _LAMP_RADIUS_M * np.cos(angles), _LAMP_RADIUS_M * np.sin(angles)
    lamp = np.column_stack([np.full(CORNERS, -depth_m / 2), across_m, HEAD_HEIGHT_M + up_m])
    arm = _panel(0, 0, (HEAD_M - POLE_M, 0), (HEAD_HEIGHT_M - 0.2, HEAD_HEIGHT_M), _METAL * 0.7, 60)
    housing_m = (HEAD_HEIGHT_M - height_m / 2, HEAD_HEIGHT_M + height_m / 2)
    return [
        replace(arm, one_sided=False),
        *_box(depth_m / 2, width_m / 2, housing_m, _DARK, _LAMP_RANGE_M)[::2],
        replace(_face(lamp, np.array(colour), _LAMP_RANGE_M, glows=True), hooded=True),
    ]


def _street_lamp(night: bool) -> list[Face]:
    _, width_m, height_m = SIZES_M["street lamp"]
    lantern = upright(_HERE, height_m - 0.3, height_m, 0.6, np.full(3, 200.0), 90 if night else 45)
    return [
        upright(_HERE, 0, height_m, width_m * 0.7, _METAL, 45),
        _glowing(lantern, (255, 246, 226)) if night else lantern,
    ]


def _window(random: np.random.Generator, pane: Face, night: bool) -> Face:
    pane = replace(pane, range_m=50)
    return (
        _glowing(pane, np.array([214, 192, 140]) * random.uniform(0.5, 1)) if random.random() < 0.35 * night else pane
    )


def _block(random: np.random.Generator, walls: Colour, night: bool) -> list[Face]:
    length_m, depth_m, _ = SIZES_M["block"]
    storeys, bays = int(random.integers(2, 5)), int(random.integers(2, 4))
    faces = _box(length_m / 2, depth_m / 2, (0, 3.2 * storeys + 0.8), walls)
    for side, out_m, width_m, panes in (
        (1, depth_m, length_m, bays),
        (0, length_m, depth_m, 1),
        (2, length_m, depth_m, 1),
    ):
        for middle_m in ((np.arange(panes) + 0.5) / panes - 0.5) * width_m:
            across_m = middle_m - 0.3 * width_m / panes, middle_m + 0.3 * width_m / panes
            for sill_m in 1.0 + 3.2 * np.arange(storeys):
                faces.append(_window(random, _panel(side, out_m / 2, across_m, (sill_m, sill_m + 1.5), _GLASS), night))
    return faces
