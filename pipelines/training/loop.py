"""The one training loop, for every recipe and device."""

import math
import pickle
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pipelines.datasets.samples import Samples
from pipelines.progress import Report
from pipelines.recipes import Recipe
from pipelines.training.augment import augment
from pipelines.training.network import Network, to_pictures
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import replacing

if TYPE_CHECKING:
    from pipelines.params import TrainParams

CHECKPOINT_INTERVAL_S = 60.0
_WARM_UP_SHARE = 0.1
_MAX_GRADIENT_NORM = 1.0


@dataclass
class Trained:
    """The weights of the epoch with the least validation loss, or of the last where there is no validation."""

    weights: dict[str, Tensor] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)


def epochs_for(samples: int) -> int:
    """The work grows with the square root of the data, until that would show a frame fewer than three times."""
    return min(max(round(700 / math.sqrt(samples)), 3), 30)


def fit(
    recipe: Recipe, params: "TrainParams", train: Samples, validation: Samples, checkpoint: Path, report: Report
) -> Trained:
    """A training that is stopped and called again goes on from `checkpoint`, to the same result."""
    trainer = _Trainer(recipe, params, train)
    trainer.resume(checkpoint)
    saved_at = time.monotonic()
    while trainer.step < trainer.steps:
        trainer.learn()
        metrics = trainer.end_epoch(validation) if trainer.step % trainer.steps_per_epoch == 0 else {}
        if time.monotonic() - saved_at >= CHECKPOINT_INTERVAL_S:
            trainer.save(checkpoint)
            saved_at = time.monotonic()
        report(trainer.step, trainer.steps, metrics)
    checkpoint.unlink(missing_ok=True)
    return trainer.best


class _Trainer:
    def __init__(self, recipe: Recipe, params: "TrainParams", samples: Samples) -> None:
        self._recipe, self._params, self._samples = recipe, params, samples
        self._device = _device(params.device)
        torch.manual_seed(params.seed)
        height, width, _ = samples.files[0].shape
        self._network = Network(recipe, params, height, width)
        self._network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._tuned = [weight for weight in self._network.parameters() if weight.requires_grad]
        self._optimiser = torch.optim.AdamW(self._tuned, weight_decay=params.weight_decay, fused=True)
        self._autocast = torch.autocast(self._device.type, torch.bfloat16, enabled=_has_bf16(self._device))
        self._batches: list[NDArray[np.int64]] = []
        self._loss_sum = torch.zeros((), device=self._device)
        self.steps_per_epoch = max(len(samples) // params.batch_size, 1)
        self.steps = self.steps_per_epoch * (params.epochs or epochs_for(len(samples)))
        self.step = 0
        self.best = Trained()

    def learn(self) -> None:
        # Chance depends on the seed and the step alone, so a checkpoint need not hold any generator's state.
        epoch, batch = divmod(self.step, self.steps_per_epoch)
        if batch == 0 or not self._batches:
            order = np.random.default_rng([self._params.seed, epoch]).permutation(len(self._samples))
            self._batches = np.split(order[: self.steps_per_epoch * self._params.batch_size], self.steps_per_epoch)
        torch.manual_seed(int(np.random.SeedSequence([self._params.seed, epoch, batch]).generate_state(1)[0]))
        windows, labels = augment(*self._load(self._samples, self._batches[batch]), self._recipe.targets, self._params)

        progress = (self.step + 0.5) / self.steps
        rate = min(progress / _WARM_UP_SHARE, (1 - progress) / (1 - _WARM_UP_SHARE))
        self._optimiser.param_groups[0]["lr"] = self._params.learning_rate * rate
        self._network.train()
        loss = self._recipe.loss(self._predict(windows), labels)
        self._optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._tuned, _MAX_GRADIENT_NORM)
        self._optimiser.step()
        self._loss_sum += loss.detach()
        self.step += 1

    def end_epoch(self, validation: Samples) -> dict[str, float]:
        metrics = {
            "epoch": self.step / self.steps_per_epoch,
            "train_loss": self._loss_sum.item() / self.steps_per_epoch,
        }
        self._loss_sum.zero_()
        if len(validation):
            metrics |= self._validate(validation)
        if not all(map(math.isfinite, metrics.values())):
            raise FleetloopError("Training diverged: its loss is not a number. Lower train.learning_rate.")
        if metrics.get("validation_loss", 0) <= self.best.metrics.get("validation_loss", math.inf):
            state = self._network.state_dict()
            self.best = Trained({name: value.cpu().contiguous().clone() for name, value in state.items()}, metrics)
        return metrics

    def save(self, path: Path) -> None:
        state = {
            "network": self._network.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "step": self.step,
            "loss_sum": self._loss_sum,
            "best": vars(self.best),
        }
        with replacing(path) as temporary, temporary.open("wb") as file:
            torch.save(state, file)

    def resume(self, path: Path) -> None:
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
        except FileNotFoundError:
            return
        except (OSError, EOFError, RuntimeError, pickle.UnpicklingError) as error:
            raise FleetloopError(f"The checkpoint {path} is damaged. Delete it to train from the start.") from error
        self._network.load_state_dict(state["network"])
        self._optimiser.load_state_dict(state["optimiser"])
        self._loss_sum.copy_(state["loss_sum"])
        self.step, self.best = state["step"], Trained(**state["best"])

    @torch.no_grad()
    def _validate(self, samples: Samples) -> dict[str, float]:
        """The error is on the views as recorded. The loss is on changed ones, the same at every epoch.

        On recorded views alone, an early epoch that has not yet learnt to steer back often looks the best.
        """
        self._network.eval()
        torch.manual_seed(self._params.seed)
        loss, squares = torch.zeros((), device=self._device), torch.zeros((), device=self._device)
        for batch in np.array_split(np.arange(len(samples)), math.ceil(len(samples) / self._params.batch_size)):
            windows, labels = self._load(samples, batch)
            squares = squares + (self._predict(windows) - labels).square().sum(dim=0)
            windows, labels = augment(windows, labels, self._recipe.targets, self._params)
            loss += self._recipe.loss(self._predict(windows), labels) * len(batch)
        errors = (squares / len(samples)).sqrt().tolist()
        by_target = {f"validation_{name}_rmse": rmse for name, rmse in zip(self._recipe.signals, errors, strict=True)}
        return {"validation_loss": loss.item() / len(samples), **by_target}

    def _load(self, samples: Samples, batch: NDArray[np.int64]) -> tuple[Tensor, Tensor]:
        pixels, labels = torch.from_numpy(samples.pictures(batch)), torch.from_numpy(samples.labels[batch])
        return to_pictures(pixels.to(self._device)), labels.to(self._device)

    def _predict(self, windows: Tensor) -> Tensor:
        with self._autocast:
            predicted: Tensor = self._network(windows)
        return predicted.float()


def _device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise FleetloopError("train.device is cuda, but torch finds no GPU. Install its driver, or set it to auto.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def _has_bf16(device: torch.device) -> bool:
    """Whether the hardware computes it. Where torch only emulates it, it is slower than full precision."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
