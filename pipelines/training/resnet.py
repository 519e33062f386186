"""ResNet-18 as an encoder that keeps track of where things are."""

from pathlib import Path
from typing import TYPE_CHECKING, Self

import timm
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from vehiclelogger.errors import FleetloopError

if TYPE_CHECKING:
    from pipelines.params import TrainParams

_HUB_FILE = "model.safetensors"
_CURE = "Set train.weights to a .safetensors file of timm's resnet18, or to null for random weights."
_LANDMARKS = 32
# These keep the noise of a black or a blank picture from being blown up to full contrast.
_BLACK_LEVEL, _CONTRAST_FLOOR = 0.03, 0.05
_PATCH_PX = 8


class ResNetEncoder(nn.Module):
    """Says where across the picture each of some learnt landmarks lies: a lane's position is what steers.

    Positions carry over to unseen roads better than a flattened feature map, which can tell one place from another.
    """

    features = _LANDMARKS

    def __init__(self, params: "TrainParams") -> None:
        super().__init__()
        resnet = timm.create_model("resnet18")
        if params.weights:
            _load(resnet, params.weights)
        stem = nn.Sequential(*map(resnet.get_submodule, ("conv1", "bn1", "act1", "maxpool")))
        parts = [stem, *(resnet.get_submodule(f"layer{stage + 1}") for stage in range(params.stages))]
        frozen = params.frozen_stages + 1 if params.weights and params.frozen_stages else 0
        self.resnet = nn.Sequential(*parts)
        self._frozen = [part.requires_grad_(False) for part in parts[:frozen]]
        self.landmarks = nn.Sequential(
            nn.Conv2d(32 << params.stages, _LANDMARKS, 1, bias=False), nn.BatchNorm2d(_LANDMARKS)
        )
        self.mix = nn.Linear(_LANDMARKS, self.features)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for part in self._frozen:
            part.eval()
        return self

    def forward(self, pictures: Tensor) -> Tensor:
        maps = self.landmarks(self.resnet(_evenly_lit(pictures))).float()
        across = torch.linspace(-1, 1, maps.shape[3], device=maps.device).repeat(maps.shape[2])
        with torch.autocast(maps.device.type, enabled=False):
            features: Tensor = self.mix((maps.flatten(2).softmax(2) * across).sum(2))
        return features


def _evenly_lit(pictures: Tensor) -> Tensor:
    """Each pixel as a ratio to its surroundings, so that a road in shade looks like a road in the sun."""
    levels = (pictures + _BLACK_LEVEL).log()
    surroundings = functional.avg_pool2d(functional.avg_pool2d(levels, _PATCH_PX), 3, 1, 1, count_include_pad=False)
    detail = levels - functional.interpolate(surroundings, levels.shape[2:], mode="bilinear")
    even = detail / (detail.square().mean((1, 2, 3), keepdim=True).sqrt() + _CONTRAST_FLOOR)
    return even.contiguous(memory_format=torch.channels_last)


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
