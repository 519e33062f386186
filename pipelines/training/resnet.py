"""ResNet-18 as an encoder that keeps track of where things are."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Self

import timm
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from vehiclelogger.errors import FleetloopError

if TYPE_CHECKING:
    from pipelines.params import TrainParams

_HUB_FILE = "model.safetensors"
_CURE = "Set train.weights to a .safetensors file of timm's resnet18, or to null for random weights."
_CHANNELS = 16
# Keeps the noise of a black or blank picture from being blown up to full contrast.
_CONTRAST_FLOOR = 0.02


class ResNetEncoder(nn.Module):
    """Flattens the last feature map, where a classifier would average it: a lane's position is what steers."""

    def __init__(self, params: "TrainParams", height: int, width: int) -> None:
        super().__init__()
        resnet = timm.create_model("resnet18")
        if params.weights:
            _load(resnet, params.weights)
        stem = nn.Sequential(*map(resnet.get_submodule, ("conv1", "bn1", "act1", "maxpool")))
        parts = [stem, *(resnet.get_submodule(f"layer{stage + 1}") for stage in range(params.stages))]
        frozen = params.frozen_stages + 1 if params.weights and params.frozen_stages else 0
        self.resnet = nn.Sequential(*parts)
        self._frozen = [part.requires_grad_(False) for part in parts[:frozen]]
        channels, stride = 32 << params.stages, 2 << params.stages
        self.narrow = nn.Sequential(nn.Conv2d(channels, _CHANNELS, 1, bias=False), nn.BatchNorm2d(_CHANNELS), nn.ReLU())
        self.features = _CHANNELS * math.ceil(height / stride) * math.ceil(width / stride)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for part in self._frozen:
            part.eval()
        return self

    def forward(self, pictures: Tensor) -> Tensor:
        # Each picture is scaled by its own statistics, so that a road in shade looks like a road in the sun.
        centred = pictures - pictures.mean((2, 3), keepdim=True)
        contrast = centred.square().mean((1, 2, 3), keepdim=True).sqrt()
        return torch.flatten(self.narrow(self.resnet(centred / (contrast + _CONTRAST_FLOOR))), 1)


def _load(resnet: nn.Module, weights: str) -> None:
    path = Path(weights).expanduser() if weights.endswith(".safetensors") else _download(weights)
    try:
        resnet.load_state_dict(load_file(path))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise FleetloopError(f"{path} is missing or does not hold ResNet-18's weights. {_CURE}") from error


def _download(name: str) -> Path:
    """Asks the hub only for weights that this machine does not have yet."""
    try:
        cached = try_to_load_from_cache(name, _HUB_FILE)
        return Path(cached if isinstance(cached, str) else hf_hub_download(name, _HUB_FILE))
    except Exception as error:  # The hub's errors and its HTTP client's share no narrower base.
        raise FleetloopError(f"The weights {name} cannot be downloaded ({type(error).__name__}). {_CURE}") from error
