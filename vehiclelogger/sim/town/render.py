"""Draws a town as one camera sees it: the sky, the ground from its plan, and what stands on it from far to near."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.calibration import Mounting
from vehiclelogger.sim.camera import MOUNTING, Pinhole
from vehiclelogger.sim.chance import generator
from vehiclelogger.sim.outlines import FRACTION_BITS, nearest_faces, outlines
from vehiclelogger.sim.render import Pixels
from vehiclelogger.sim.road import Pose
from vehiclelogger.sim.sky import Sky
from vehiclelogger.sim.specification import CAMERA
from vehiclelogger.sim.town.actors import Actor
from vehiclelogger.sim.town.catalogue import Catalogue
from vehiclelogger.sim.town.designs import designs
from vehiclelogger.sim.town.looks import Conditions, Looks
from vehiclelogger.sim.town.plan import LEVELS, Plan, as_gain, brighten
from vehiclelogger.sim.town.world import TICK_NS, TownWorld

SIZE = (192, 96)

_LARGEST_DOUBLED_PX = 1024
# Beyond each of these, the ground is read from the next coarser level of the plan.
_LEVEL_RANGES_M = (16.0, 32.0, 64.0)
_HAZE_FROM_M = 25.0
_BEAM_SPREAD_RAD, _BEAM_REACH_M, _BEAM_TINT = 0.45, 35.0, np.array([1.0, 0.94, 0.75])
_RAIN_SHEETS, _STREAKS = 16, 70


def town_camera(size: tuple[int, int] = SIZE, yaw_rad: float = 0.0) -> Pinhole:
    """Level, and wide enough to see both kerbs at a crossing."""
    return Pinhole(size, Mounting(height_m=MOUNTING.height_m, yaw_rad=yaw_rad), math.pi / 2)


def three_cameras(size: tuple[int, int] = SIZE) -> dict[str, Pinhole]:
    return {name: town_camera(size, yaw_rad) for name, yaw_rad in ((CAMERA, 0.0), ("left", 1.0), ("right", -1.0))}


class Truth(NamedTuple):
    """What each pixel of a picture shows."""

    depth_m: NDArray[np.float64]
    drivable: NDArray[np.bool_]
    actors: list[Actor]
    owners: NDArray[np.intp]
    """An index into `actors`, or -1."""


class TownRenderer:
    def __init__(
        self, world: TownWorld, cameras: Mapping[str, Pinhole] | None = None, conditions: Conditions | None = None
    ) -> None:
        self.cameras = {CAMERA: town_camera()} if cameras is None else cameras
        if not self.cameras:
            raise FleetloopError("A car in a town needs a camera. Give at least one.")
        self.looks = looks = Looks.of(world.seed, conditions)
        self._world, self.plan = world, Plan(world, looks)
        self._catalogue = Catalogue(designs(world.seed, night=looks.conditions == "night"))
        self._fixtures = self._catalogue.place(world.fixtures.actors)
        self._canvases = {name: _Canvas(world.seed, camera, looks, self.plan) for name, camera in self.cameras.items()}

    def pictures(self) -> dict[str, Pixels]:
        """By camera, as (height, width, RGB)."""
        placements, pose = self._placements(self._moving()), self._world.car.pose
        return {name: self._draw(canvas, placements, pose) for name, canvas in self._canvases.items()}

    def truth(self, name: str) -> Truth:
        camera, pose, moving = self.cameras[name], self._world.car.pose, self._moving()
        sighting = self._catalogue.sight(self._placements(moving), camera, pose)
        faces, depth_m = nearest_faces(sighting.corners, camera)
        ground = np.zeros((camera.height, camera.width, 4), np.uint8)
        _warp(self.plan, 0, np.linalg.inv(camera.lens @ camera.view(pose)[:, (0, 1, 3)]), 0, ground)
        drivable = (ground[..., 3] > 127) & (faces < 0) & np.isfinite(depth_m)
        return Truth(depth_m, drivable, self._world.fixtures.actors + moving, np.append(sighting.owners, -1)[faces])

    def _moving(self) -> list[Actor]:
        return self._world.actors() + self._world.lights()

    def _placements(self, moving: list[Actor]) -> NDArray[np.float64]:
        return np.concatenate([self._fixtures, self._catalogue.place(moving)])

    def _draw(self, canvas: "_Canvas", placements: NDArray[np.float64], pose: Pose) -> Pixels:
        looks, catalogue, fine = self.looks, self._catalogue, canvas.fine
        sighting = catalogue.sight(placements, fine, pose)
        light, glows = looks.light, catalogue.glows[sighting.rows]
        if looks.conditions == "night":
            light = light + _beams(sighting.bearing_rad, sighting.range_m) * 0.7
        colours = catalogue.colours[sighting.rows] * np.where(glows[:, None], 1, light)
        # A lamp cuts through rain better than paint does.
        colours += (looks.haze - colours) * looks.weather.haziness(sighting.range_m / (1 + 3 * glows))[:, None]
        picture = canvas.background(pose)
        for outline, colour in zip(outlines(sighting.corners, fine.lens), colours.tolist(), strict=True):
            cv2.fillConvexPoly(picture, outline, colour, cv2.LINE_8, FRACTION_BITS)
        return canvas.finish(self._world.time_ns)


def _beams(bearing_rad: NDArray[np.float64], range_m: NDArray[np.float64]) -> NDArray[np.float64]:
    strength = np.exp(-0.5 * (bearing_rad / _BEAM_SPREAD_RAD) ** 2) / (1 + (range_m / _BEAM_REACH_M) ** 2)
    return np.asarray(strength[..., None] * _BEAM_TINT)


def _warp(plan: Plan, level: int, to_ground: NDArray[np.float64], first_row: int, rows: Pixels) -> None:
    matrix = Plan.from_ground(level) @ to_ground
    matrix[:, 2] += first_row * matrix[:, 1]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    cv2.warpPerspective(plan.levels[level], matrix, rows.shape[1::-1], rows, flags, cv2.BORDER_CONSTANT, plan.grass)


class _Canvas:
    """Twice the size of a small picture, and shrunk at the end: that is cheaper than smoothing each edge."""

    def __init__(self, seed: int, camera: Pinhole, looks: Looks, plan: Plan) -> None:
        self._size, self._plan = (camera.width, camera.height), plan
        scale = 2 if max(self._size) <= _LARGEST_DOUBLED_PX else 1
        self.fine = fine = Pinhole(
            (scale * camera.width, scale * camera.height), camera.mounting, camera.field_of_view_rad
        )
        ranges_m = fine.ground_ranges_m()
        self._top, clear = fine.horizon_row(), int(np.sum(ranges_m.max(axis=1) > _HAZE_FROM_M))
        self._sky = Sky(seed, looks.weather, fine, clear, light=looks.sky_light)
        self._haze = looks.weather.haziness(ranges_m[self._top : clear] - _HAZE_FROM_M).clip(0).astype(np.float32)
        self._clear = 1 - self._haze
        starts = [int(np.sum(ranges_m[:, fine.width // 2] > range_m)) for range_m in _LEVEL_RANGES_M[: LEVELS - 1]]
        edges = pairwise([fine.height, *starts, self._top])
        self._bands = [(level, start, stop) for level, (stop, start) in enumerate(edges) if start < stop]
        self._picture = np.zeros((fine.height, fine.width, 4), np.uint8)
        self._beams, self._rain = None, None
        if looks.conditions == "night":
            forward, left, _ = np.moveaxis(fine.rays()[self._top :], -1, 0)
            self._beams = as_gain(1 + 1.3 * _beams(np.arctan2(left, forward), 1.5 * ranges_m[self._top :]))
        if looks.conditions == "rain":
            random = generator(seed, "rain")
            self._rain = [_streaks(random, camera) for _ in range(_RAIN_SHEETS)]

    def background(self, pose: Pose) -> Pixels:
        picture, top = self._picture, self._top
        self._sky.draw(pose.heading_rad, picture)
        hazy = picture[top : top + len(self._haze)]
        sky = hazy.copy()
        to_ground = np.linalg.inv(self.fine.lens @ self.fine.view(pose)[:, (0, 1, 3)])
        for level, start, stop in self._bands:
            _warp(self._plan, level, to_ground, start, picture[start:stop])
        if self._beams is not None:
            brighten(picture[top:], self._beams)
        cv2.blendLinear(sky, hazy, self._haze, self._clear, hazy)
        return picture

    def finish(self, time_ns: int) -> Pixels:
        picture = cv2.cvtColor(cv2.resize(self._picture, self._size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGBA2RGB)
        if self._rain:
            cv2.add(picture, self._rain[time_ns // TICK_NS % _RAIN_SHEETS], picture)
        return np.asarray(picture, np.uint8)


def _streaks(random: np.random.Generator, camera: Pinhole) -> Pixels:
    sheet = np.zeros((camera.height, camera.width, 3), np.uint8)
    for x, y, length, level in random.uniform((0, 0, 0.03, 10), (1, 1, 0.1, 36), (_STREAKS, 4)).tolist():
        ends = np.array([(x, y), (x + length * (x - 0.5) * 0.4, y + length)]) * (camera.width, camera.height)
        cv2.polylines(sheet, [ends.astype(np.int32)], False, (level,) * 3, 1, cv2.LINE_AA)
    return sheet
