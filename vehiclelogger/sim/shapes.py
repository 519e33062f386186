"""What the renderer draws, and the things by the road that are made of it. Nothing here knows of cameras."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vehiclelogger.sim.road import Pose
from vehiclelogger.sim.sky import Colour

CORNERS = 8
_AROUND = np.arange(CORNERS) * math.tau / CORNERS


@dataclass(frozen=True, eq=False)
class Paint:
    """Polygons of one colour that lie on the ground and do not overlap."""

    outlines: NDArray[np.float64]
    """(polygon, corner, x y)."""
    colour: Colour


@dataclass(frozen=True, eq=False)
class Face:
    """A convex polygon above the ground."""

    corners: NDArray[np.float64]
    """CORNERS rows of x, y, z and a shift to the viewer's right, with which round things look round from all sides."""
    colour: Colour
    anchor: tuple[float, float]
    """Faces are drawn from the farthest anchor to the nearest, and those that share one in their order."""
    range_m: float = math.inf
    """Beyond this it is too small to be worth drawing."""
    one_sided: bool = False
    """Seen only from where its corners run anticlockwise."""
    glows: bool = False
    """A lamp, which is as bright by night as by day."""
    hooded: bool = False
    """Seen only from nearly straight in front."""


def padded(corners: ArrayLike) -> NDArray[np.float64]:
    given = np.asarray(corners, np.float64)
    return given[np.minimum(np.arange(CORNERS), len(given) - 1)]


def cutout(at: tuple[float, float], outline: ArrayLike, colour: Colour, range_m: float = math.inf) -> Face:
    """A face that turns to the viewer, from its outline as (up, right)."""
    corners = np.empty((CORNERS, 4))
    corners[:, :2], corners[:, 2:] = at, padded(outline)
    return Face(corners, colour, at, range_m)


def upright(at: tuple[float, float], low_m: float, high_m: float, width_m: float, colour: Colour, far: float) -> Face:
    half = width_m / 2
    return cutout(at, [(low_m, -half), (low_m, half), (high_m, half), (high_m, -half)], colour, far)


def marker_post(at: tuple[float, float]) -> list[Face]:
    return [
        upright(at, 0, 1.0, 0.1, np.array([236.0, 236, 230]), 70),
        upright(at, 0.68, 0.84, 0.1, np.array([40.0, 38, 38]), 35),
    ]


def broadleaf(random: np.random.Generator, at: tuple[float, float], height_m: float, leaves: Colour) -> list[Face]:
    faces = [upright(at, 0, height_m * 0.45, height_m * 0.045, np.array([78.0, 60, 46]), 130)]
    for up, right, radius, shade, range_m in (
        (0.6, 0.0, 0.35, 0.74, math.inf),
        (0.7, 0.08, 0.26, 0.96, 150),
        (0.56, -0.17, 0.18, 0.86, 60),
        (0.78, 0.12, 0.15, 1.16, 60),
    ):
        radii = radius * random.uniform(0.86, 1.14, CORNERS)
        angles = _AROUND + random.random()
        outline = np.stack([up + radii * np.sin(angles), right + radii * np.cos(angles)], axis=1)
        faces.append(cutout(at, outline * height_m, leaves * shade, range_m))
    return faces


def conifer(at: tuple[float, float], height_m: float, needles: Colour) -> list[Face]:
    faces = [upright(at, 0, height_m * 0.2, height_m * 0.035, np.array([70.0, 54, 42]), 80)]
    for low, high, half, shade, range_m in (
        (0.12, 0.95, 0.22, 0.7, math.inf),
        (0.38, 0.97, 0.18, 0.84, 130),
        (0.63, 1, 0.13, 1, 80),
    ):
        outline = np.array([(low, -half), (low - 0.03, 0), (low, half), (high, 0)])
        faces.append(cutout(at, outline * height_m, needles * shade, range_m))
    return faces


def house(random: np.random.Generator, at: Pose, walls: Colour, roof: Colour, sun_bearing_rad: float) -> list[Face]:
    storeys = int(random.integers(1, 3))
    half_length, half_width, eaves = random.uniform(4, 5.5), random.uniform(3, 4), 0.4 + 2.7 * storeys
    ridge = eaves + half_width * random.uniform(0.5, 0.8)
    glass = np.array([58.0, 74, 92])

    def face(bearing: float, corners: list[tuple[float, float, float]], colour: Colour, range_m: float) -> Face:
        """Corners are (out along the bearing, to the right as seen from outside, up)."""
        cos, sin = math.cos(bearing), math.sin(bearing)
        placed = [
            (at.x_m + out * cos - side * sin, at.y_m + out * sin + side * cos, up, 0) for out, side, up in corners
        ]
        shade = 0.84 + 0.16 * math.cos(bearing - sun_bearing_rad)
        return Face(padded(placed), colour * shade, (at.x_m, at.y_m), range_m, one_sided=True)

    faces, roofs = [], []
    for quarter in range(4):
        bearing = at.heading_rad + quarter * math.pi / 2
        is_gable = quarter % 2 == 0
        out, half = (half_length, half_width) if is_gable else (half_width, half_length)
        top = [(out, half, eaves), *([(out, 0.0, ridge)] if is_gable else []), (out, -half, eaves)]
        faces.append(face(bearing, [(out, -half, 0), (out, half, 0), *top], walls, math.inf))
        for sill in 1.0 + 2.7 * np.arange(storeys):
            for left in (-half / 2 - 0.55, half / 2 - 0.55):
                pane = [
                    (out, left, sill),
                    (out, left + 1.1, sill),
                    (out, left + 1.1, sill + 1.3),
                    (out, left, sill + 1.3),
                ]
                faces.append(face(bearing, pane, glass, 85))
        if not is_gable:
            end, lip, drip = half + 0.3, out + 0.3, eaves - 0.2
            slope = [(lip, -end, drip), (lip, end, drip), (0, end, ridge), (0, -end, ridge)]
            roofs.append(face(bearing, slope, roof, math.inf))
    return faces + roofs


def shadow(at: tuple[float, float], radius_m: float) -> NDArray[np.float64]:
    return np.asarray(at + radius_m * np.stack([np.cos(_AROUND), np.sin(_AROUND)], axis=1))
