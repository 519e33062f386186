"""Labelled frames as the training loop reads them. This needs NumPy alone."""

import hashlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from pipelines.datasets.rigs import Rig
    from vehiclelogger.driving.bundle import Inputs

Rows = NDArray[np.int64]

# Each map holds a descriptor, and a process may have as few as 1,024.
_MAX_OPEN_FILES = 512


@dataclass(frozen=True)
class InputFile:
    """A record for each picture of a frame file, with a field for each of the model's other inputs."""

    path: Path
    record: np.dtype[np.void]


@dataclass(frozen=True)
class FrameFile:
    """Pictures of one shape, end to end."""

    path: Path
    time_ns: NDArray[np.int64]
    change: NDArray[np.uint8]
    """How far each picture differs from the one before, in levels, where it differs most."""
    shape: tuple[int, int, int]
    rig: "Rig"
    inputs: "InputFile | None" = None

    def copy(self, places: Rows, out: NDArray[np.uint8]) -> None:
        # In its default mode, `take` copies twice.
        _mapped(self.path, (len(self.time_ns), *self.shape)).take(places, axis=0, out=out, mode="clip")


@lru_cache(_MAX_OPEN_FILES)
def _mapped(path: Path, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    return np.asarray(np.memmap(path, np.uint8, "r", shape=shape))


@dataclass(frozen=True)
class Samples:
    """A row for every frame of a split, in order of time. One that has no label can still be another's history."""

    files: tuple[FrameFile, ...]
    places: Rows
    """(row, 2): the file of each picture, and its place there."""
    starts: NDArray[np.bool_]
    """Whether the row before says nothing about this one: it lies across a gap, or in another stretch."""
    labels: NDArray[np.float32]
    """(row, target), NaN where there is none."""
    label_rates: NDArray[np.float32]
    """How fast each label is changing, a second."""
    speed_mps: NDArray[np.float32]
    """NaN where it is not known."""
    captured: NDArray[np.bool_]
    """Whether a capture rule marked it."""

    @cached_property
    def labelled(self) -> Rows:
        return np.flatnonzero(np.isfinite(self.labels).any(axis=1))

    @property
    def picture_shape(self) -> tuple[int, int, int]:
        return self.files[0].shape

    def __len__(self) -> int:
        return len(self.labelled)

    def digest(self) -> str:
        """Changes with any picture, label or rig, since a frame file is named by its contents."""
        names = (f"{file.path.name} {file.inputs and file.inputs.path.name} {file.rig!r}" for file in self.files)
        digest = hashlib.sha256(" ".join(names).encode())
        for column in (self.places, self.starts, self.labels, self.label_rates, self.speed_mps, self.captured):
            digest.update(column.tobytes())
        return digest.hexdigest()

    def pictures(self, rows: Rows) -> NDArray[np.uint8]:
        """The shape of `rows`, then (height, width, RGB)."""
        pictures = np.empty((*rows.shape, *self.picture_shape), np.uint8)
        self.copy(rows.ravel(), pictures.reshape(-1, *self.picture_shape))
        return pictures

    def copy(self, rows: Rows, out: NDArray[np.uint8]) -> None:
        """Each picture goes straight from its file to its place in `out`, which is (row, height, width, RGB)."""
        files, places = self.places[rows].T
        for start, end in pairwise(np.flatnonzero(np.diff(files, prepend=-1, append=-1)).tolist()):
            self.files[files[start]].copy(places[start:end], out[start:end])

    def inputs(self, rows: Rows) -> "Inputs":
        """The model's other inputs by name, each with the shape of `rows` and then its own."""
        if (first := self.files[0].inputs) is None:
            return {}
        raw = np.empty((rows.size, first.record.itemsize), np.uint8)
        for out, (number, place) in zip(raw, self.places[rows.ravel()].tolist(), strict=True):
            file = self.files[number]
            assert file.inputs is not None
            out[:] = _mapped(file.inputs.path, (len(file.time_ns), len(out)))[place]
        records = raw.view(first.record).reshape(rows.shape)
        return {name: records[name].copy() for name in first.record.names or ()}

    def spread(self, count: int) -> NDArray[np.uint8]:
        """So many labelled pictures, evenly spaced."""
        return self.pictures(self.labelled[np.linspace(0, len(self) - 1, count, dtype=np.int64)])

    def by_rig(self, rows: Rows) -> dict["Rig", Rows]:
        """The positions in `rows` of each rig's frames."""
        rigs, of_file = self._rigs
        numbers = of_file[self.places[rows, 0]]
        return {rigs[number]: np.flatnonzero(numbers == number) for number in np.unique(numbers)}

    def bounds(self, rows: Rows) -> tuple[Rows, Rows]:
        """The first and the last row of the unbroken driving that holds each of these."""
        after = np.searchsorted(self._edges, rows, side="right")
        return self._edges[after - 1], self._edges[after] - 1

    def windows(self, rows: Rows, frames: int, stride: int) -> Rows:
        """(row, frame): the rows that end with each of these. As in the car, the first stands in for its past."""
        first, _ = self.bounds(rows)
        return np.asarray(np.maximum(rows[:, None] + stride * np.arange(1 - frames, 1), first[:, None]))

    @cached_property
    def _rigs(self) -> tuple[list["Rig"], Rows]:
        """The different ones, and which of them each file has."""
        numbers: dict[Rig, int] = {}
        of_file = np.array([numbers.setdefault(file.rig, len(numbers)) for file in self.files])
        return list(numbers), of_file

    @cached_property
    def _edges(self) -> Rows:
        return np.append(np.flatnonzero(self.starts), len(self.starts))
