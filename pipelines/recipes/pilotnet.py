"""The baseline: steering from one picture, by the network of Bojarski et al., "End to End Learning for Self-Driving
Cars" (2016). Its convolutions are padded here, so that it takes pictures of any size.
"""

import math
from typing import TYPE_CHECKING

from pipelines.recipes import Recipe, Shape, Target

if TYPE_CHECKING:
    from torch import nn

    from pipelines.params import TrainParams

# Channels, kernel and stride.
_CONVOLUTIONS = ((24, 5, 2), (36, 5, 2), (48, 5, 2), (64, 3, 1), (64, 3, 1))


def _network(_: "TrainParams", shape: Shape) -> tuple["nn.Module", "nn.Module"]:
    from torch import nn

    encoder, before, height, width = nn.Sequential(nn.BatchNorm2d(3, affine=False)), 3, shape.height, shape.width
    for channels, kernel, stride in _CONVOLUTIONS:
        encoder.extend([nn.Conv2d(before, channels, kernel, stride, kernel // 2), nn.ReLU()])
        before, height, width = channels, math.ceil(height / stride), math.ceil(width / stride)
    encoder.extend([nn.Flatten(), nn.Linear(before * height * width, 100), nn.ELU()])
    head = nn.Sequential(
        nn.Flatten(), nn.Linear(100, 50), nn.ELU(), nn.Linear(50, 10), nn.ELU(), nn.Linear(10, shape.outputs)
    )
    return encoder, head


RECIPE = Recipe(name="pilotnet", targets=(Target("steering"),), network=_network)
