"""A head that remembers the road, and is poor at reading the car's own motion."""

import torch
from torch import Tensor, nn

# The memories are few, and must move much further in a training than any other weight.
_PACE = 30.0
_SLOWEST_FADE, _FASTEST_FADE = 0.1, 3.0


class AveragingHead(nn.Module):
    """Each feature is a weighted mean of its own past, with weights that are learnt and never negative.

    A mean can recall a bend that has left the picture, and steady a doubtful frame. Motion is a difference.
    """

    def __init__(self, frames: int, features: int, outputs: int) -> None:
        super().__init__()
        age = torch.arange(frames).flip(0)[:, None]
        self.memory = nn.Parameter(-age * torch.linspace(_SLOWEST_FADE, _FASTEST_FADE, features) / _PACE)
        self.outputs = nn.Linear(features, outputs)

    def forward(self, windows: Tensor) -> Tensor:
        with torch.autocast(windows.device.type, enabled=False):
            outputs: Tensor = self.outputs((windows * (self.memory * _PACE).softmax(0)).sum(1))
        return outputs
