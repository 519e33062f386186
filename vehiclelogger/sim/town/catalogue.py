"""The faces of all designs as columns, so that a whole town's worth is culled, sorted and projected at once."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.sim.camera import Pinhole
from vehiclelogger.sim.road import Pose
from vehiclelogger.sim.shapes import Face
from vehiclelogger.sim.town.actors import Actor
from vehiclelogger.sim.town.designs import VARIANTS, Design

_FARTHEST_M = 125.0
_HOOD_RAD = math.radians(30)


class Sighting(NamedTuple):
    """The faces in view, in the order of drawing."""

    rows: NDArray[np.intp]
    """In the catalogue."""
    owners: NDArray[np.intp]
    """The rows of the placements that they belong to."""
    corners: NDArray[np.float64]
    """(face, corner, right down forward)."""
    range_m: NDArray[np.float64]
    bearing_rad: NDArray[np.float64]


class Catalogue:
    def __init__(self, designs: Mapping[Design, Sequence[Face]]) -> None:
        self._numbers = {design: number for number, design in enumerate(designs)}
        faces = [face for design in designs.values() for face in design]
        self._counts = np.array([len(design) for design in designs.values()])
        self._firsts = self._counts.cumsum() - self._counts
        corners = np.array([face.corners for face in faces])
        self._corners = np.pad(corners, ((0, 0), (0, 0), (0, 1)), constant_values=1)
        self.colours = np.array([face.colour for face in faces])
        self.glows = np.array([face.glows for face in faces])
        ranges_m = np.array([min(face.range_m, _FARTHEST_M) for face in faces])
        self._ranges_m = np.maximum.reduceat(ranges_m, self._firsts)
        self._radii_m = np.maximum.reduceat(np.linalg.norm(corners[..., (0, 1, 3)], axis=2).max(axis=1), self._firsts)

        normals = np.cross(corners[:, 1, :3] - corners[:, 0, :3], corners[:, 2, :3] - corners[:, 1, :3])
        normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-9)
        planes = np.sum(normals * corners[:, 0, :3], axis=1)
        hoods = np.array([math.cos(_HOOD_RAD) * face.hooded for face in faces])
        is_one_sided = np.array([[face.one_sided] for face in faces])
        facing = np.where(is_one_sided, np.column_stack([normals, -planes, -hoods]), (0, 0, 0, 1, 0))
        near = np.column_stack([np.zeros((len(faces), 3)), ranges_m, -np.ones(len(faces))])
        # A face shows if both rows, times the eye's place in its design's axes, 1 and the range, are positive.
        self._tests = np.stack([facing, near], axis=1)

    def place(self, actors: Sequence[Actor]) -> NDArray[np.float64]:
        """A row for each: its design, x, y and heading."""
        rows = [
            (self._numbers[kind, number % VARIANTS.get(kind, 1), state], *pose)
            for kind, number, pose, _, state in actors
        ]
        return np.array(rows).reshape(-1, 4)

    def sight(self, placements: NDArray[np.float64], camera: Pinhole, pose: Pose) -> Sighting:
        designs, view = placements[:, 0].astype(np.intp), camera.view(pose)
        offsets_m = placements[:, 1] - pose.x_m + 1j * (placements[:, 2] - pose.y_m)
        ahead_m = offsets_m * np.exp(-1j * (pose.heading_rad + camera.mounting.yaw_rad))
        range_m, half_rad = np.abs(offsets_m), min(camera.field_of_view_rad / 2 + 0.05, math.pi / 2)
        outside_m = np.abs(ahead_m.imag) * math.cos(half_rad) - ahead_m.real * math.sin(half_rad)
        chosen = np.flatnonzero((outside_m < self._radii_m[designs]) & (range_m < self._ranges_m[designs]))
        chosen = chosen[np.argsort(-range_m[chosen])]

        designs, range_m, offsets_m = designs[chosen], range_m[chosen], offsets_m[chosen]
        facing = np.exp(1j * placements[chosen, 3])
        eye_m = -offsets_m / facing
        eyes = np.empty((len(chosen), 5))
        eyes[:, 0], eyes[:, 1], eyes[:, 2:4], eyes[:, 4] = (
            eye_m.real,
            eye_m.imag,
            (camera.mounting.height_m, 1),
            range_m,
        )
        counts = self._counts[designs]
        owners = np.repeat(np.arange(len(chosen)), counts)
        rows = np.arange(len(owners)) + (self._firsts[designs] + counts - counts.cumsum())[owners]
        passed = np.einsum("ftk,fk->tf", self._tests[rows], eyes[owners]) > 0
        shown = np.flatnonzero(passed[0] & passed[1])
        rows, owners = rows[shown], owners[shown]

        # From a design's x, y, z, shift and 1 to the camera's axes.
        east, north = view[:, 0], view[:, 1]
        cos, sin = facing.real[:, None], facing.imag[:, None]
        matrices = np.empty((len(chosen), 5, 3))
        matrices[:, 0], matrices[:, 1] = cos * east + sin * north, cos * north - sin * east
        matrices[:, 2:4] = view[:, 2], (1, 0, 0)
        matrices[:, 4] = placements[chosen, 1:3] @ view[:, :2].T + view[:, 3]
        bearing_rad = np.angle(ahead_m[chosen]) + camera.mounting.yaw_rad
        return Sighting(
            rows, chosen[owners], self._corners[rows] @ matrices[owners], range_m[owners], bearing_rad[owners]
        )
