"""Labelled frames as the training loop reads them. This needs NumPy alone."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# Each map holds a descriptor, and a process may have as few as 1,024.
_MAX_OPEN_FILES = 512


@dataclass(frozen=True)
class FrameFile:
    """Pictures of one shape, end to end."""

    path: Path
    time_ns: NDArray[np.int64]
    shape: tuple[int, int, int]

    def picture(self, row: int) -> NDArray[np.uint8]:
        return np.asarray(_mapped(self.path, self.shape)[row])


@lru_cache(_MAX_OPEN_FILES)
def _mapped(path: Path, shape: tuple[int, int, int]) -> NDArray[np.uint8]:
    return np.memmap(path, np.uint8, "r").reshape(-1, *shape)


@dataclass(frozen=True)
class Samples:
    files: tuple[FrameFile, ...]
    windows: NDArray[np.int64]
    """(sample, tick, 2): the file and row of each picture that a sample sees, oldest first."""
    labels: NDArray[np.float32]
    """(sample, target), at the time of the newest picture."""

    def __len__(self) -> int:
        return len(self.labels)

    def digest(self) -> str:
        """Changes with any picture or label, since a frame file is named by its contents."""
        names = " ".join(file.path.name for file in self.files).encode()
        return hashlib.sha256(names + self.windows.tobytes() + self.labels.tobytes()).hexdigest()

    def pictures(self, chosen: NDArray[np.int64]) -> NDArray[np.uint8]:
        """(sample, tick, height, width, RGB)."""
        windows = self.windows[chosen].tolist()
        return np.array([[self.files[file].picture(row) for file, row in window] for window in windows])
