"""The depth recipe's loss. It has no labels: only pictures, and what CAN says of the car's motion."""

import math
from typing import TYPE_CHECKING, cast

import numpy as np
import torch
from torch import Tensor, nn

from pipelines.datasets.rigs import Rig
from pipelines.datasets.samples import Rows, Samples
from pipelines.depth.ground import FARTHEST_M, view_for
from pipelines.depth.networks import RATE_SCALES, DepthNetwork, MotionNetwork
from pipelines.depth.warping import Odometry, halved, misfit, misfit_unmoved, places
from pipelines.training.augment import Luck
from pipelines.training.network import Network
from pipelines.training.transfer import send, send_pictures
from vehiclelogger.driving.bundle import ModelSpec

if TYPE_CHECKING:
    from pipelines.params import TrainParams

# A coarse picture pulls from further away: an edge that is ten pixels out is about one out at the last scale.
_SCALES = 4
_SMOOTHNESS, _EDGE_SHARPNESS = 0.003, 20.0
_FLATNESS, _EMPTINESS, _ODOMETRY, _STEADINESS = 0.002, 0.0002, 0.01, 0.0005


class Reprojection(nn.Module):
    def __init__(self, network: Network, spec: ModelSpec, params: "TrainParams") -> None:
        super().__init__()
        self.depth, self.motion = cast(DepthNetwork, network.encoder), cast(MotionNetwork, network.temporal)
        self._spec, self._params = spec, params
        self._road = view_for(spec, Rig()).rays[3]

    def forward(self, samples: Samples, rows: Rows, luck: Luck) -> Tensor:
        """The loss of each clip of three frames."""
        device = next(self.parameters()).device
        clips, odometry = send_pictures(samples, rows, device).contiguous(), Odometry.of(samples, rows, device)
        maps, greys = self._maps(clips[:, 1], luck), clips.mean(2)
        rates = self.motion.rates(torch.stack([greys[:, :2], greys[:, 1:]], 1).flatten(0, 1)).unflatten(0, (-1, 2))
        with torch.autocast(device.type, enabled=False):
            where = places(self._spec, samples, rows, maps, rates, odometry)
            photometric = _photometric(clips, where, send(self._road, device))
            return photometric + _priors(maps, clips[:, 1]) + _of_motion(rates, odometry)

    def _maps(self, pictures: Tensor, luck: Luck) -> Tensor:
        """The network sees other light and, by chance, a mirror image. What is warped stays as it is."""
        light = 1 + self._params.brightness * (luck.light[:, 1, :1] + luck.light[:, 1, 1:4] / 3)
        lit = pictures * send(light[..., None, None], pictures.device)
        mirrored = send(np.reshape(self._params.mirror & (luck.side[:, 1] < 0), (-1, 1, 1, 1)), lit.device, torch.bool)
        maps = self.depth.maps(torch.where(mirrored, lit.flip(3), lit))
        return torch.where(mirrored, maps.flip(3), maps)


def _photometric(clips: Tensor, where: Tensor, road: Tensor) -> Tensor:
    """A pixel that fits both neighbours better unwarped moves with the car, like the one in front, and is masked.

    Above the horizon it is not: what stands still there is the sky, which has to be learnt as far away.
    """
    losses, road = [], road[None, None, None]
    for scale in range(_SCALES):
        if scale:
            clips, where, road = halved(clips), halved(where), halved(road)
        most = misfit_unmoved(clips).masked_fill(road[0, 0] == 0, torch.inf)
        losses.append(torch.minimum(misfit(clips, where), most).mean((1, 2)))
    return torch.stack(losses).mean(0)


def _priors(maps: Tensor, pictures: Tensor) -> Tensor:
    """Where the pictures say nothing: depth changes only at edges, the road is flat, and nothing stands on it."""
    lift, standing = maps.unbind(1)
    loss = (_FLATNESS * lift.abs() + _EMPTINESS * (standing + math.log(FARTHEST_M))).mean((1, 2))
    for axis in (2, 3):
        alike = (-_EDGE_SHARPNESS * pictures.diff(dim=axis).abs().mean(1)).exp()
        loss = loss + _SMOOTHNESS * (maps.diff(dim=axis).abs().sum(1) * alike).mean((1, 2))
    return loss


def _of_motion(rates: Tensor, odometry: Odometry) -> Tensor:
    """Runs with a speed teach the motion network the scale, which it carries to those without.

    A car hardly pitches or slides. Left free to, the network would explain by that what depth should.
    """
    told = torch.stack([odometry.speed_mps.clamp(min=1).log(), odometry.yaw_radps / RATE_SCALES[0]], 2)
    own = torch.stack([rates[..., 0].log(), rates[..., 1] / RATE_SCALES[0]], 2)
    unsteady = (rates[..., 2:] / rates.new_tensor(RATE_SCALES[1:])).square().sum(2).mean(1)
    return _ODOMETRY * ((own - told.nan_to_num()).abs() * told.isfinite()).mean((1, 2)) + _STEADINESS * unsteady
