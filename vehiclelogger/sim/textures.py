"""Seeded noise."""

import cv2
import numpy as np
from numpy.typing import NDArray


def seamless_noise(
    random: np.random.Generator, size: tuple[int, int], cells: tuple[int, int], *, octaves: int, decay: float
) -> NDArray[np.float32]:
    """A tile with a mean of 0 and a deviation of 1. The coarsest octave has `cells` (across, down) bumps."""
    width, height = size
    total = np.zeros((height, width), np.float32)
    for octave in range(octaves):
        across, down = cells[0] << octave, cells[1] << octave
        bumps = random.standard_normal((down, across), np.float32) * np.float32(decay**octave)
        scale = np.array([[width / across, 0, 0], [0, height / down, 0]])
        total += cv2.warpAffine(bumps, scale, size, flags=cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return np.asarray((total - total.mean()) / total.std(), np.float32)
