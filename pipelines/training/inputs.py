"""What training does to a model's other inputs: it disturbs them, and withholds each from a share of the clips."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pipelines.datasets.samples import Samples
from pipelines.recipes import OTHER_CAMERAS, ROUTE_MAP, Recipe
from pipelines.training.augment import Augmenter, Floats, Luck
from pipelines.training.clips import Clips
from pipelines.training.transfer import send, send_inputs
from vehiclelogger.errors import FleetloopError

if TYPE_CHECKING:
    from pipelines.params import TrainParams
    from vehiclelogger.driving.bundle import ModelSpec


class InputAugmenter:
    """The slit model does not move the map, so only the cameras can tell the car's place in its lane."""

    def __init__(
        self, recipe: Recipe, spec: "ModelSpec", params: "TrainParams", views: Augmenter, device: torch.device
    ) -> None:
        self._spec, self._params, self._views, self._device = spec, params, views, device
        declared = {each.name: each for each in recipe.inputs}
        self._declared = {name: declared.get(name) or declared[OTHER_CAMERAS] for name in spec.blank_inputs()}
        self.count = len(self._declared)
        if params.without not in (None, *(known := ["camera", *(name for name in declared if name != OTHER_CAMERAS)])):
            raise FleetloopError(f"{recipe.name} takes no {params.without}. Set train.without to {' or '.join(known)}.")
        if params.mirror and spec.other_cameras:
            raise FleetloopError("A mirror would swap the cameras' sides. Set train.mirror to false.")

    def __call__(self, samples: Samples, clips: Clips, luck: Luck, epoch: int, epochs: int) -> dict[str, Tensor]:
        """Each as (clip, frame, ...). One that is withheld is as the car has it when it is missing."""
        inputs = send_inputs(samples, clips.rows, self._device)
        for (name, declared), numbers in zip(self._declared.items(), luck.inputs.swapaxes(0, 1), strict=True):
            noise, blank = numbers[:, 1:] * declared.noise, 0.0
            if declared.name == OTHER_CAMERAS:
                changed = self._views.other_view(name, inputs[name], samples, clips, luck)
            elif declared.name == ROUTE_MAP:
                changed = self._moved_map(inputs[name], noise, luck)
            else:
                changed, blank = inputs[name] + send(noise[:, :1, None], self._device), torch.nan
            withheld = (numbers[:, 0] + 1) / 2 < declared.withheld_at(epoch, epochs) * self._params.withholding
            mask = send(withheld.reshape(-1, *[1] * (changed.dim() - 1)), self._device, torch.bool)
            inputs[name] = changed.masked_fill(mask, blank)
        return inputs

    def _moved_map(self, maps: Tensor, moves_m: Floats, luck: Luck) -> Tensor:
        view = self._spec.route_map
        assert view is not None
        affine = np.zeros((len(maps), 2, 3))
        affine[:, 0, 0], affine[:, 1, 1] = np.where(self._views.mirrored(luck)[:, 0], -1, 1), 1
        affine[..., 2] = 2 * moves_m / (view.size * view.metres_per_pixel)
        frames = maps[:, :, 0]
        places = functional.affine_grid(send(affine, self._device), list(frames.shape), align_corners=False)
        return functional.grid_sample(frames, places, padding_mode="border", align_corners=False)[:, :, None]
