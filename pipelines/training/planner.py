"""A small network that plans: it is trained from nothing on a CPU in minutes, and keeps a lamp of three pixels."""

import math

import torch
from torch import Tensor, nn

from pipelines.recipes import Shape

# Channels and stride.
_SCENE = ((16, 2), (32, 2), (48, 2), (48, 1), (64, 2), (64, 1))
_MAP = ((8, 2), (16, 2), (16, 2))
_SUMMARY_CHANNELS = 16
_FEATURES, _MAP_FEATURES, _HIDDEN = 128, 48, 256
_TYPICAL_MPS, _TYPICAL_STEP_M = 5.0, (3.0, 1.0)
# A driver moves off the moment the way is clear, so recordings hardly show a standing car with a clear way. The network
# is told no speed below this, and must decide from the picture whether to wait.
_SLOWEST_MPS = 2.0


class SceneEncoder(nn.Module):
    """Says where things are, which tells how far off they are, and also what is anywhere in view, however small."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.convolutions, places = _convolutions(3, _SCENE, shape.height, shape.width)
        self.mix = nn.Sequential(
            nn.Linear(_SUMMARY_CHANNELS * places + _SCENE[-1][0], _FEATURES, bias=False),
            nn.BatchNorm1d(_FEATURES),
            nn.ReLU(),
        )
        self.summary = nn.Linear(_SCENE[-1][0], _SUMMARY_CHANNELS)

    def forward(self, pictures: Tensor) -> Tensor:
        maps = self.convolutions((pictures - 0.5).contiguous(memory_format=torch.channels_last))
        places = maps.permute(0, 2, 3, 1).flatten(1, 2)
        features: Tensor = self.mix(torch.cat([self.summary(places).flatten(1), places.amax(1)], dim=1))
        return features


class PlanningHead(nn.Module):
    """Fuses the cameras of each frame, and runs a GRU over the frames.

    The speed and the map join after it, and only the newest: several would show what the driver is already doing.
    """

    def __init__(self, shape: Shape, candidates: int) -> None:
        super().__init__()
        self._candidates = candidates
        self.fuse = nn.Linear(shape.cameras * _FEATURES, _FEATURES) if shape.cameras > 1 else nn.Identity()
        self.memory = nn.GRU(_FEATURES, _FEATURES // 2, batch_first=True)
        convolutions, places = _convolutions(1, _MAP, shape.map_size, shape.map_size)
        self.route = nn.Sequential(
            convolutions, nn.Flatten(), nn.Linear(_MAP[-1][0] * places, _MAP_FEATURES), nn.ReLU()
        )
        self.pace = nn.Sequential(nn.Linear(2, _MAP_FEATURES), nn.ReLU())
        self.plan = nn.Sequential(
            nn.Linear(_FEATURES * 3 // 2 + 2 * _MAP_FEATURES, _HIDDEN),
            nn.ReLU(),
            nn.Linear(_HIDDEN, _HIDDEN),
            nn.ReLU(),
            nn.Linear(_HIDDEN, shape.outputs),
        )
        self.step_m = nn.Buffer(torch.tensor(_TYPICAL_STEP_M), persistent=False)

    def forward(self, windows: Tensor, speed: Tensor, route_map: Tensor) -> Tensor:
        route = self.route(route_map)
        # In bf16 a waypoint 20 m ahead would move in steps of 12 cm.
        with torch.autocast(windows.device.type, enabled=False):
            scenes, unknown = self.fuse(windows.float()), speed.isnan()
            pace = self.pace(
                torch.cat(
                    [(speed.clamp(min=_SLOWEST_MPS) / _TYPICAL_MPS - 1).masked_fill(unknown, 0), unknown.float()], dim=1
                )
            )
            situation = torch.cat([scenes[:, -1], self.memory(scenes)[0][:, -1], route.float(), pace], dim=1)
            plans = self.plan(situation).unflatten(1, (self._candidates, -1))
            waypoints_m = (plans[..., 1:].unflatten(2, (-1, 2)) * self.step_m).cumsum(2)
            return torch.cat([plans[..., :1], waypoints_m.flatten(2)], dim=2).flatten(1)


def _convolutions(before: int, layers: tuple[tuple[int, int], ...], height: int, width: int) -> tuple[nn.Module, int]:
    """The stack, and how many places its last map has."""
    stack = nn.Sequential()
    for channels, stride in layers:
        stack.extend([nn.Conv2d(before, channels, 3, stride, 1, bias=False), nn.BatchNorm2d(channels), nn.ReLU(True)])
        before, height, width = channels, math.ceil(height / stride), math.ceil(width / stride)
    return stack, height * width
