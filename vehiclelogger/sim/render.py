"""Draws the camera's picture: the sky, the ground with its grain, and then what stands on it from far to near."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from vehiclelogger.sim.camera import Pinhole
from vehiclelogger.sim.chance import Drift, generator
from vehiclelogger.sim.night import Light, Night
from vehiclelogger.sim.outlines import FRACTION_BITS, nearest_faces, outlines
from vehiclelogger.sim.road import Pose, Road
from vehiclelogger.sim.scenery import STRETCH_M, Scenery
from vehiclelogger.sim.shapes import Face, Paint
from vehiclelogger.sim.sky import Colour, Sky, Weather, blend
from vehiclelogger.sim.textures import seamless_noise

# Pictures are RGBA until the end, because OpenCV moves four bytes faster than three.
Pixels = NDArray[np.uint8]

_NEAREST_M = 0.4
_DETAILED_STRETCHES, _STRETCHES_IN_VIEW = 3, 5
_FARTHEST_M = (_STRETCHES_IN_VIEW - 1) * STRETCH_M
_GRAIN_TEXELS, _GRAIN_TILE_M = 512, 32.0
_GRAIN_RANGES_M = (7.0, 11.0, 18.0, 40.0)
_HAZE_FROM_M = 30


class Renderer:
    def __init__(self, seed: int, road: Road, camera: Pinhole, *, light: Light = "day") -> None:
        self._camera = camera
        self._night = None if light == "day" else Night(seed, road, camera, light)
        self._weather = Weather.of(seed)
        scenery = Scenery(seed, road, self._weather)
        self._stretch = lru_cache(_STRETCHES_IN_VIEW + 1)(scenery.stretch)
        self._scene = lru_cache(1)(self._gather)
        self._ground = _Ground(seed, camera, self._weather, scenery.grass)
        self._sky = Sky(seed, self._weather, camera, self._ground.first_clear_row)
        self._brightness = Drift(generator(seed, "brightness"), period=900)
        self._picture = np.zeros((camera.height, camera.width, 4), np.uint8)

    def render(self, pose: Pose, station_m: float) -> Pixels:
        """What the camera sees from a pose near that station, as (height, width, RGB)."""
        paints, faces = self._scene(max(0, int(station_m // STRETCH_M)))
        view = self._camera.view(pose)
        self._sky.draw(pose.heading_rad, self._picture)
        self._ground.draw(paints, pose, view, self._picture)
        faces.draw(self._camera, self._weather, view, self._picture)
        picture = cv2.cvtColor(self._picture, cv2.COLOR_RGBA2RGB)
        lit = np.asarray(cv2.convertScaleAbs(picture, picture, 1 + 0.14 * self._brightness(station_m)), np.uint8)
        return self._night.darken(lit, view, station_m) if self._night else lit

    def depth_m(self, pose: Pose, station_m: float) -> NDArray[np.float64]:
        """For each pixel of that picture, along the camera's axis. It is infinite in the sky."""
        _, faces = self._scene(max(0, int(station_m // STRETCH_M)))
        return nearest_faces(faces.seen(self._camera, self._camera.view(pose))[2], self._camera)[1]

    def _gather(self, first: int) -> tuple["_Paints", "_Faces"]:
        stretches = [self._stretch(first + ahead) for ahead in range(_STRETCHES_IN_VIEW)]
        layers = [
            item.ground if ahead < _DETAILED_STRETCHES else item.distant_ground for ahead, item in enumerate(stretches)
        ]
        paints = [paint for layer in reversed(layers) for paint in layer if len(paint.outlines)]
        faces = [face for stretch in stretches for face in stretch.faces]
        return _Paints(paints, self._weather), _Faces(faces, self._weather)


def _to_pixels(seen: NDArray[np.float64], lens: NDArray[np.float64]) -> NDArray[np.int32]:
    """From rows of right, down and forward to OpenCV's fixed-point pixels."""
    # Corners behind the camera slide forward to just before it, which bends only edges that are out of the picture.
    projected = lens[:2] @ (seen / np.maximum(seen[2], _NEAREST_M) * ((1,), (1,), (0,)) + ((0,), (0,), (1,)))
    return np.ascontiguousarray(np.rint(projected.T * (1 << FRACTION_BITS)), np.int32)


class _Paints:
    """All the paint in view, in one array that projects at once."""

    def __init__(self, paints: Sequence[Paint], weather: Weather) -> None:
        corners = np.concatenate([paint.outlines.reshape(-1, 2) for paint in paints]).T
        self._corners = np.vstack([corners, np.ones(corners.shape[1])])
        self._pixels = np.empty((corners.shape[1], 2), np.int32)
        pieces = np.split(self._pixels, np.cumsum([paint.outlines.size // 2 for paint in paints])[:-1])
        self._fills = [
            (list(piece.reshape(paint.outlines.shape)), (paint.colour * weather.light).tolist())
            for piece, paint in zip(pieces, paints, strict=True)
        ]

    def draw(self, from_ground: NDArray[np.float64], lens: NDArray[np.float64], canvas: Pixels) -> None:
        self._pixels[:] = _to_pixels(from_ground @ self._corners, lens)
        for polygons, colour in self._fills:
            cv2.fillPoly(canvas, polygons, colour, cv2.LINE_8, FRACTION_BITS)


class _Ground:
    """Painted at twice the size and shrunk, because thin lines would flicker otherwise."""

    def __init__(self, seed: int, camera: Pinhole, weather: Weather, grass: Colour) -> None:
        ranges_m = camera.ground_ranges_m()
        self._top = camera.horizon_row()
        self.first_clear_row = int(np.sum(ranges_m.max(axis=1) > _HAZE_FROM_M))
        self._haze = (
            weather.haziness(ranges_m[self._top : self.first_clear_row] - _HAZE_FROM_M).clip(0).astype(np.float32)
        )
        self._lens = camera.lens
        self._canvas_lens = np.array([[2, 0, 0.5], [0, 2, 0.5 - 2 * self._top], [0, 0, 1]]) @ camera.lens
        self._bare = np.empty((2 * (camera.height - self._top), 2 * camera.width, 4), np.uint8)
        self._bare[:] = (*(grass * weather.light), 0)
        self._canvas = self._bare.copy()
        self._grain = np.full((camera.height - self._top, camera.width), 128, np.uint8)

        # Farther rows get a more blurred grain, as their pixels cover more ground.
        noise = seamless_noise(generator(seed, "grain"), (_GRAIN_TEXELS,) * 2, (8, 8), octaves=7, decay=1.0)
        tiles = np.tile(np.clip(128 + 8 * noise, 0, 255).astype(np.uint8), (3, 3))
        self._bands: list[tuple[int, int, Pixels]] = []
        stop = camera.height
        for range_m in _GRAIN_RANGES_M:
            start = int(np.sum(ranges_m[:, camera.width // 2] > range_m))
            if start < stop:
                self._bands.append((start, stop, tiles))
            stop, tiles = start, np.asarray(cv2.pyrDown(tiles), np.uint8)

    def draw(self, paints: _Paints, pose: Pose, view: NDArray[np.float64], picture: Pixels) -> None:
        from_ground = view[:, (0, 1, 3)]
        np.copyto(self._canvas, self._bare)
        paints.draw(from_ground, self._canvas_lens, self._canvas)
        ground = cv2.resize(self._canvas, self._grain.shape[::-1], interpolation=cv2.INTER_AREA)
        self._warp_grain(pose, from_ground)
        cv2.multiply(ground, cv2.cvtColor(self._grain, cv2.COLOR_GRAY2RGBA), ground, 1 / 128)
        hazy = picture[self._top : self.first_clear_row]
        cv2.blendLinear(hazy, ground[: len(hazy)], self._haze, 1 - self._haze, hazy)
        picture[self.first_clear_row :] = ground[len(hazy) :]

    def _warp_grain(self, pose: Pose, from_ground: NDArray[np.float64]) -> None:
        to_tiles = np.linalg.inv(self._lens @ from_ground)
        # With the car over the middle tile, few pixels take OpenCV's slow path round the texture's edge.
        to_tiles[:2] -= np.outer((np.floor_divide(pose[:2], _GRAIN_TILE_M) - 1) * _GRAIN_TILE_M, to_tiles[2])
        for start, stop, tiles in self._bands:
            texels_per_m = len(tiles) / (3 * _GRAIN_TILE_M)
            warp = to_tiles * ((texels_per_m,), (texels_per_m,), (1,))
            warp[:, 2] += start * warp[:, 1]
            band = self._grain[start - self._top : stop - self._top]
            cv2.warpPerspective(
                tiles, warp, band.shape[::-1], band, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_WRAP
            )


class _Faces:
    """All the faces in view, as columns."""

    def __init__(self, faces: Sequence[Face], weather: Weather) -> None:
        corners = np.array([face.corners for face in faces]).T
        self._shifts = corners[3].T.copy()
        self._corners = np.stack([*corners[:3].transpose(0, 2, 1), np.ones_like(self._shifts)])
        self._anchors = np.array([(*face.anchor, 0, 1) for face in faces]).T
        self._colours = np.array([face.colour for face in faces]) * weather.light
        self._ranges_m = np.array([min(face.range_m, _FARTHEST_M) for face in faces])
        self._two_sided = np.array([not face.one_sided for face in faces])
        self._normals = np.cross((corners[:3, 1] - corners[:3, 0]).T, (corners[:3, 2] - corners[:3, 1]).T)
        self._planes = np.sum(self._normals * corners[:3, 0].T, axis=1)

    def seen(
        self, camera: Pinhole, view: NDArray[np.float64]
    ) -> tuple[NDArray[np.intp], NDArray[np.float64], NDArray[np.float64]]:
        """From far to near: their rows, their depths, and their corners as (face, corner, right down forward)."""
        right_m, _, depth_m = view @ self._anchors
        eye = -view[:, 3] @ view[:, :3]
        in_view = (np.abs(right_m) < depth_m * (camera.width / 2 / camera.focal) + 8) & (depth_m > _NEAREST_M)
        facing = self._two_sided | (self._normals @ eye > self._planes)
        chosen = np.flatnonzero(in_view & facing & (depth_m < self._ranges_m))
        chosen = chosen[np.argsort(-depth_m[chosen], kind="stable")]
        seen = view @ self._corners[:, chosen].reshape(4, -1)
        seen[0] += self._shifts[chosen].ravel()
        return chosen, depth_m[chosen], seen.T.reshape(-1, self._shifts.shape[1], 3)

    def draw(self, camera: Pinhole, weather: Weather, view: NDArray[np.float64], picture: Pixels) -> None:
        chosen, depth_m, corners = self.seen(camera, view)
        colours = blend(self._colours[chosen], weather.haze, weather.haziness(depth_m))
        for outline, colour in zip(outlines(corners, camera.lens), colours.tolist(), strict=True):
            cv2.fillConvexPoly(picture, outline, colour, cv2.LINE_AA, FRACTION_BITS)
