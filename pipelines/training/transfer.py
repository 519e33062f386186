"""From the host to the training device.

A GPU's copy from ordinary memory waits for all its earlier work. From pinned memory it joins the queue, so the host
prepares the next step meanwhile. torch reuses a pinned block only when its copy is done.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pipelines.datasets.samples import Rows, Samples
from pipelines.training.network import to_inputs, to_pictures


def send(numbers: NDArray[np.generic], device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    staged = _staging(numbers.shape, dtype, device)
    staged.numpy()[...] = numbers
    return staged.to(device, non_blocking=True)


def send_pictures(samples: Samples, rows: Rows, device: torch.device) -> Tensor:
    """The shape of `rows`, then (RGB, height, width) in 0..1. They travel as bytes."""
    staged = _staging((rows.size, *samples.picture_shape), torch.uint8, device)
    samples.copy(rows.ravel(), staged.numpy())
    return to_pictures(staged.to(device, non_blocking=True).view(*rows.shape, *samples.picture_shape))


def send_inputs(samples: Samples, rows: Rows, device: torch.device) -> dict[str, Tensor]:
    """The model's other inputs, as a network takes them."""
    inputs = samples.inputs(rows).items()
    return to_inputs({name: send(each, device, torch.from_numpy(each).dtype) for name, each in inputs})


def _staging(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.empty(shape, dtype=dtype, pin_memory=device.type == "cuda")
