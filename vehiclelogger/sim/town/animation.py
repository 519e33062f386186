"""A film of a drive: what the model saw and the paths that it chose, beside the truth from above."""

import math
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from vehiclelogger.errors import FleetloopError
from vehiclelogger.navigation.paths import paths_in
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.sim.camera import Pinhole
from vehiclelogger.sim.outlines import FRACTION_BITS
from vehiclelogger.sim.render import Pixels
from vehiclelogger.sim.road import Pose
from vehiclelogger.sim.town.actors import SIZES_M, Actor
from vehiclelogger.sim.town.looks import Looks
from vehiclelogger.sim.town.plan import Plan
from vehiclelogger.sim.town.render import town_camera
from vehiclelogger.sim.town.world import TownWorld
from vehiclelogger.units import FACTORS, NS_PER_S

_ENCODERS = {".webp": ("libwebp_anim", {"quality": "45"}), ".mp4": ("libx264", {"crf": "23"})}
_FRAMES_PER_S = 10
_HEIGHT_PX, _ABOVE_PX, _PX_PER_M, _CAR_ROW = 288, 216, 4.0, 230
_ROUTE, _PATH, _OURS = (96, 140, 200), (40, 220, 255), (255, 255, 255)
_COLOURS = {
    "car": (250, 170, 60),
    "parked car": (170, 176, 186),
    "pedestrian": (255, 90, 220),
    "red": (255, 50, 40),
    "amber": (255, 190, 20),
    "green": (30, 230, 120),
}


class Animation:
    """A `watch` for `drive_route`, which writes an .mp4 or a looping .webp. Use it in a `with` block."""

    def __init__(self, path: Path, camera: Pinhole | None = None, *, speed_up: int = 2) -> None:
        if path.suffix not in _ENCODERS:
            raise FleetloopError(f"An animation cannot be written to {path.name}. End its name in .mp4 or .webp.")
        self._camera, self._period_ns = camera or town_camera(), speed_up * NS_PER_S // _FRAMES_PER_S
        self._size = _HEIGHT_PX * self._camera.width // self._camera.height // 2 * 2, _HEIGHT_PX
        self._file = av.open(str(path), "w", options={"loop": "0"} if path.suffix == ".webp" else {})
        encoder, options = _ENCODERS[path.suffix]
        stream = self._file.add_stream(encoder, Fraction(_FRAMES_PER_S), dict(options))
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = self._size[0] + _ABOVE_PX, _HEIGHT_PX, "yuv420p"
        self._stream = stream
        self._plan: tuple[TownWorld, Plan] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            self._file.mux(self._stream.encode(None))

    def __call__(self, world: TownWorld, pixels: Pixels, outputs: Mapping[str, float]) -> None:
        if world.time_ns % self._period_ns == 0:
            frame = np.hstack([self._seen(world, pixels, outputs), self._from_above(world, outputs)])
            self._file.mux(self._stream.encode(from_rgb(frame)))

    def _seen(self, world: TownWorld, pixels: Pixels, outputs: Mapping[str, float]) -> Pixels:
        picture = np.asarray(cv2.resize(pixels, self._size, interpolation=cv2.INTER_CUBIC), np.uint8)
        larger = Pinhole(self._size, self._camera.mounting, self._camera.field_of_view_rad)
        _draw_paths(picture, larger.lens @ larger.view(Pose(0, 0, 0))[:, (0, 1, 3)], outputs, 5)
        text = f"{world.car.speed_mps / FACTORS['speed']['km/h']:.0f} km/h"
        cv2.rectangle(picture, (0, _HEIGHT_PX - 26), (84, _HEIGHT_PX), (20, 22, 26), cv2.FILLED)
        cv2.putText(picture, text, (8, _HEIGHT_PX - 8), cv2.FONT_HERSHEY_SIMPLEX, 0.5, _OURS, 1, cv2.LINE_AA)
        return picture

    def _from_above(self, world: TownWorld, outputs: Mapping[str, float]) -> Pixels:
        if self._plan is None or self._plan[0] is not world:
            self._plan = world, Plan(world, Looks.of(world.seed, "day"))
        from_car = np.array([[0, -_PX_PER_M, _ABOVE_PX / 2], [-_PX_PER_M, 0, _CAR_ROW], [0, 0, 1]])
        from_ground = from_car @ np.linalg.inv(_placing(world.car.pose))
        plan, warp = self._plan[1], (from_ground @ np.linalg.inv(Plan.from_ground(1)))[:2]
        ground = cv2.warpAffine(plan.levels[1], warp, (_ABOVE_PX, _HEIGHT_PX), borderValue=plan.grass)
        picture = np.asarray(cv2.convertScaleAbs(cv2.cvtColor(ground, cv2.COLOR_RGBA2RGB), alpha=0.7), np.uint8)
        route_m = world.journey.centre_line(world.journey.number, world.journey.number + 1)
        cv2.polylines(picture, [_pixels(from_ground, route_m)], False, _ROUTE, 2, cv2.LINE_AA, FRACTION_BITS)
        for actor in (*world.fixtures.near(world.car.pose, _CAR_ROW / _PX_PER_M), *world.actors(), *world.lights()):
            if colour := _COLOURS.get(actor.state) or _COLOURS.get(actor.kind):
                _draw_actor(picture, from_ground, actor, colour)
        _draw_actor(picture, from_ground, world.our_car(), _OURS)
        _draw_paths(picture, from_car, outputs, 2)
        return picture


def _placing(pose: Pose) -> NDArray[np.float64]:
    cos, sin = math.cos(pose.heading_rad), math.sin(pose.heading_rad)
    return np.array([[cos, -sin, pose.x_m], [sin, cos, pose.y_m], [0, 0, 1]])


def _pixels(matrix: NDArray[np.float64], points_m: NDArray[np.float64]) -> NDArray[np.int32]:
    """Less those that are level with the camera or behind it."""
    projected = points_m @ matrix[:, :2].T + matrix[:, 2]
    projected = projected[projected[:, 2] > 0.5]
    return np.asarray(np.rint(projected[:, :2] / projected[:, 2:] * 2**FRACTION_BITS), np.int32)


def _draw_actor(picture: Pixels, from_ground: NDArray[np.float64], actor: Actor, colour: tuple[int, int, int]) -> None:
    corners_m = np.maximum(SIZES_M[actor.kind][:2], 1.0) / 2 * ((1, 1), (1, -1), (-1, -1), (-1, 1))
    outline = _pixels(from_ground @ _placing(actor.pose), corners_m)
    cv2.fillConvexPoly(picture, outline, colour, cv2.LINE_AA, FRACTION_BITS)


def _draw_paths(picture: Pixels, from_car: NDArray[np.float64], outputs: Mapping[str, float], radius_px: int) -> None:
    """Each is as opaque as it is likely."""
    for path in reversed(paths_in(outputs)):
        drawn, points = picture.copy(), _pixels(from_car, path.points_m)
        cv2.polylines(drawn, [points], False, _PATH, max(1, radius_px // 2), cv2.LINE_AA, FRACTION_BITS)
        for point in points.tolist():
            cv2.circle(drawn, point, radius_px << FRACTION_BITS, _PATH, cv2.FILLED, cv2.LINE_AA, FRACTION_BITS)
        cv2.addWeighted(drawn, path.probability, picture, 1 - path.probability, 0, picture)
