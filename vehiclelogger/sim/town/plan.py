"""The town's ground, painted once from above. A camera's view of it is then one warp."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from vehiclelogger.sim.chance import generator
from vehiclelogger.sim.outlines import FRACTION_BITS
from vehiclelogger.sim.render import Pixels
from vehiclelogger.sim.scenery import GRASSES, WHITE, YELLOW
from vehiclelogger.sim.sky import Colour, blend
from vehiclelogger.sim.textures import seamless_noise
from vehiclelogger.sim.town.layout import JUNCTION_M, KERB_M, PAVEMENT_M, Lane, arc, turn_between
from vehiclelogger.sim.town.looks import Looks
from vehiclelogger.sim.town.world import TownWorld

TEXELS_PER_M, LEVELS = 8, 4
MARGIN_M = 20.0

_GRAIN_TEXELS = 256
_POOL_M = 11
_KERBSTONE_M = 0.3


class Plan:
    """Red, green, blue, and 255 where a car may drive. Row 0 is the southernmost."""

    def __init__(self, world: TownWorld, looks: Looks) -> None:
        random, layout = generator(world.seed, "plan"), world.layout
        self._light = looks.light
        width, height = (np.ceil((np.add(layout.size_m, 2 * MARGIN_M)) * TEXELS_PER_M / _GRAIN_TEXELS)).astype(int)
        grass = blend(random.choice(GRASSES), (120, 124, 112), random.uniform(0, 0.5))
        self.grass: list[float] = (grass * looks.light).tolist()
        self._texels = np.empty((height * _GRAIN_TEXELS, width * _GRAIN_TEXELS, 4), np.uint8)
        self._texels.view(np.uint32)[:] = np.append(self.grass, 0).astype(np.uint8).view(np.uint32)
        wet = 0.75 if looks.conditions == "rain" else 1.0
        asphalt = (random.uniform(66, 112) + random.uniform(-5, 5) * np.array([1.0, 0, -1])) * wet
        pavement = random.uniform(150, 180) + random.uniform(-4, 16) * np.array([1.0, 0, -1])
        bands = (KERB_M + PAVEMENT_M, pavement, 0), (KERB_M + _KERBSTONE_M, pavement * 1.2, 0), (KERB_M, asphalt, 255)
        for half_m, colour, drivable in bands:
            for lane in layout.lanes.values():
                self._fill(_strip(lane, (-half_m, lane.length_m + half_m), (-half_m, 0.5)), colour, drivable)
                if any(turn_between(lane, way) < 0 for way in layout.exits(lane)):
                    self._fill(
                        np.vstack([lane.points(*arc(lane, -1, -half_m)), lane.points([lane.length_m], 0)]),
                        colour,
                        drivable,
                    )
        middle_line, dash_m = YELLOW if random.random() < 0.35 else WHITE, random.choice([2.0, 3.0, 6.0])
        for lane in layout.lanes.values():
            self._mark(lane, middle_line, dash_m, has_lights=layout.has_lights(lane.end))
        self._roughen(random)
        if looks.conditions == "night":
            self._light_up([lamp.pose[:2] for lamp in world.fixtures.actors if lamp.kind in ("street lamp", "pole")])
        self.levels = [self._texels]
        """Each half the size of the one before."""
        for _ in range(LEVELS - 1):
            self.levels.append(
                np.asarray(cv2.resize(self.levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
            )

    @staticmethod
    def from_ground(level: int) -> NDArray[np.float64]:
        """The matrix from metres to a level's texels."""
        scale = TEXELS_PER_M / 2**level
        return np.array([[scale, 0, scale * MARGIN_M - 0.5], [0, scale, scale * MARGIN_M - 0.5], [0, 0, 1]])

    def _fill(self, outline_m: NDArray[np.float64], colour: Colour, drivable: int = 255) -> None:
        outline = np.rint(((outline_m + MARGIN_M) * TEXELS_PER_M - 0.5) * 2**FRACTION_BITS).astype(np.int32)
        cv2.fillPoly(self._texels, [outline], [*(colour * self._light).tolist(), drivable], cv2.LINE_AA, FRACTION_BITS)

    def _mark(self, lane: Lane, middle_line: Colour, dash_m: float, *, has_lights: bool) -> None:
        stop_m = lane.length_m - JUNCTION_M
        if lane.start < lane.end:
            for start_m in np.arange(JUNCTION_M, stop_m, 6.0).tolist():
                self._fill(_strip(lane, (start_m, min(start_m + dash_m, stop_m)), (-0.05, 0.05)), middle_line)
        if has_lights:
            self._fill(_strip(lane, (stop_m, stop_m + 0.8), (0.2 - KERB_M, 0)), WHITE)
        if lane.crossing_m is not None:
            for left_m in np.arange(0.3, KERB_M, 1.0).tolist():
                self._fill(_strip(lane, (lane.crossing_m - 1.8, lane.crossing_m + 1.8), (left_m, left_m + 0.4)), WHITE)

    def _roughen(self, random: np.random.Generator) -> None:
        """A grain that is fixed to the ground, by which a camera sees its own motion."""
        noise = seamless_noise(random, (_GRAIN_TEXELS,) * 2, (4, 4), octaves=6, decay=0.9)
        grain = as_gain(np.repeat(1 + 0.04 * noise[..., None], 3, axis=2))
        for top in range(0, self._texels.shape[0], _GRAIN_TEXELS):
            for left in range(0, self._texels.shape[1], _GRAIN_TEXELS):
                self._multiply(top, left, grain)

    def _light_up(self, lamps_m: list[tuple[float, float]]) -> None:
        metres = np.arange(-_POOL_M * TEXELS_PER_M, _POOL_M * TEXELS_PER_M) / TEXELS_PER_M
        strength = np.clip(1 - (metres**2 + metres[:, None] ** 2) / _POOL_M**2, 0, 1) ** 2
        pool = as_gain(1 + strength[..., None] * (1.1, 0.9, 0.4))
        for left, top in ((np.array(lamps_m) + MARGIN_M - _POOL_M) * TEXELS_PER_M).astype(int).clip(0).tolist():
            self._multiply(top, left, pool)

    def _multiply(self, top: int, left: int, gain: Pixels) -> None:
        piece = self._texels[top : top + len(gain), left : left + len(gain)]
        brighten(piece, gain[: piece.shape[0], : piece.shape[1]])


def as_gain(factors: ArrayLike) -> Pixels:
    """Factors up to 4 for red, green and blue, as `brighten` takes them."""
    with_alpha = np.pad(np.asarray(factors), ((0, 0), (0, 0), (0, 1)), constant_values=1)
    return np.asarray(np.rint(with_alpha * 64).clip(0, 255), np.uint8)


def brighten(pixels: Pixels, gain: Pixels) -> None:
    cv2.multiply(pixels, gain, pixels, 1 / 64)


def _strip(lane: Lane, along_m: tuple[float, float], left_m: tuple[float, float]) -> NDArray[np.float64]:
    steps = np.linspace(*along_m, 2 + int((along_m[1] - along_m[0]) / 5))
    return np.concatenate([lane.points(steps, left_m[0]), lane.points(steps[::-1], left_m[1])])
