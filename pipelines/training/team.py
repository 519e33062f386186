"""The processes that share a training: one alone, or those that torchrun started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, distributed, nn
from torch.distributed.nn.functional import all_reduce

from vehiclelogger.errors import FleetloopError

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int
    size: int

    def share(self, count: int) -> slice:
        """This process's part of so many things."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def total(self, own: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(own)
        return own

    def leaders(self, own: _Value) -> _Value:
        """What the first process has."""
        values = [own]
        if self.size > 1:
            distributed.broadcast_object_list(values)
        return values[0]

    def join(self, network: nn.Module) -> nn.Module:
        """The network to train, so that a step is the same however many processes share it."""
        if self.size == 1:
            return network
        for module in network.modules():
            if type(module) in (nn.BatchNorm1d, nn.BatchNorm2d):
                module.__class__ = _SharedBatchNorm
        return nn.parallel.DistributedDataParallel(network, broadcast_buffers=False)


@contextmanager
def assembled(device_name: str) -> Iterator[Team]:
    if device_name == "cuda" and not torch.cuda.is_available():
        raise FleetloopError("train.device is cuda, but torch finds no GPU. Install its driver, or set it to auto.")
    device = torch.device("cpu")
    if device_name != "cpu" and torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        if device.index >= (count := torch.cuda.device_count()):
            raise FleetloopError(f"Each process needs a GPU, and this host has {count}. Set --nproc-per-node to that.")
        torch.cuda.set_device(device)
    if "WORLD_SIZE" not in os.environ:
        yield Team(device, 0, 1)
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Team(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


class _SharedBatchNorm(nn.modules.batchnorm._BatchNorm):
    """Takes its statistics from every process's pictures. torch's SyncBatchNorm does that on GPUs alone."""

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return super().forward(values)
        channels_last = values.float().movedim(1, -1)
        rows = channels_last.reshape(-1, values.shape[1])
        own = torch.stack([torch.full_like(rows[0], len(rows)), rows.sum(0), rows.square().sum(0)])
        count, total, squares = all_reduce(own)
        mean = total / count
        variance = (squares / count - mean.square()).clamp(min=0)
        if self.running_mean is not None and self.running_var is not None and self.momentum is not None:
            self.running_mean.lerp_(mean.detach(), self.momentum)
            self.running_var.lerp_((variance * count / (count - 1)).detach(), self.momentum)
        normal = (channels_last - mean) * (variance + self.eps).rsqrt()
        scaled: Tensor = normal * self.weight + self.bias if self.affine else normal
        return scaled.movedim(-1, 1).to(values.dtype)

    def _check_input_dim(self, values: Tensor) -> None:
        """It stands in for both kinds."""
