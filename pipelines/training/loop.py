"""The one training loop, for every recipe, device and number of processes."""

import math
import pickle
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from pipelines.datasets.samples import Rows, Samples
from pipelines.hardware import has_bf16
from pipelines.progress import Report
from pipelines.training.augment import Augmenter, Luck
from pipelines.training.candidates import likeliest, total_loss
from pipelines.training.clips import Clips, draw_clips, rarity_weights
from pipelines.training.inputs import InputAugmenter
from pipelines.training.network import Network
from pipelines.training.team import Team, assembled
from pipelines.training.transfer import send, send_inputs, send_pictures
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import replacing

if TYPE_CHECKING:
    from pipelines.params import TrainParams
    from pipelines.prepare import Prepared

CHECKPOINT_INTERVAL_S = 60.0
_WARM_UP_SHARE = 0.1
_MAX_GRADIENT_NORM = 1.0
_WINDOWS_AT_ONCE = 4096
# On a little validation driving the loss varies by a third between epochs, and later ones have had the finer steps.
_LOSS_MARGIN = 1.5


@dataclass
class Trained:
    """The weights of the last epoch whose validation loss is near the least, or of the last if none was validated."""

    weights: dict[str, Tensor] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    least_loss: float = math.inf


def epochs_for(samples: int) -> int:
    """The work grows with the square root of the data, until that would show a frame fewer than three times."""
    return min(max(round(900 / math.sqrt(samples)), 3), 30)


def fit(prepared: "Prepared", params: "TrainParams", checkpoint: Path, report: Report) -> Trained:
    """A training that is stopped and called again goes on from `checkpoint`, to the same result."""
    with assembled(params.device) as team:
        trainer = _Trainer(prepared, params, team)
        trainer.resume(checkpoint)
        saved_at = time.monotonic()
        while trainer.step < trainer.steps:
            trainer.learn()
            metrics = trainer.end_epoch() if trainer.step % trainer.steps_per_epoch == 0 else {}
            if team.rank == 0 and time.monotonic() - saved_at >= CHECKPOINT_INTERVAL_S:
                trainer.save(checkpoint)
                saved_at = time.monotonic()
            report(trainer.step, trainer.steps, metrics)
    checkpoint.unlink(missing_ok=True)
    return trainer.best


class _Trainer:
    def __init__(self, prepared: "Prepared", params: "TrainParams", team: Team) -> None:
        recipe, spec = prepared.recipe, prepared.spec
        self._recipe, self._params, self._team = recipe, params, team
        self._train, self._validation = prepared.train, prepared.validation
        self._targets, self._stride = recipe.targets_of(spec), recipe.stride(spec.rate_hz)
        self._augment = Augmenter(self._targets, spec.preprocessing, params, team.device, spec.paths)
        self._augment_inputs = InputAugmenter(recipe, spec, params, self._augment, team.device)
        self._importance = torch.tensor([target.weight for target in self._targets], device=team.device)
        self._clips_per_step = max(params.batch_size // recipe.frames, 1)
        if self._clips_per_step < team.size:
            least = team.size * recipe.frames
            raise FleetloopError(
                f"Each of {team.size} processes needs a clip. Set train.batch_size to {least} or more."
            )

        torch.manual_seed(params.seed)
        self._network = Network(recipe, params, spec)
        if params.start_from:
            _start_from(self._network, params.start_from)
        self._network.to(team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        own = recipe.self_supervision
        self._learner = own.objective(self._network, spec, params) if own else self._network
        self._shared = team.join(self._learner)
        self._tuned = [weight for weight in self._network.parameters() if weight.requires_grad]
        self._optimiser = torch.optim.AdamW(self._tuned, weight_decay=params.weight_decay, fused=True)
        self._autocast = torch.autocast(team.device.type, torch.bfloat16, params.bf16 and has_bf16(team.device))
        self._epoch_clips: Clips | None = None
        self._loss_sum = torch.zeros((), device=team.device)
        self.steps_per_epoch = max(len(self._train) // (self._clips_per_step * recipe.frames), 1)
        self._epochs = params.epochs or epochs_for(len(self._train))
        self.steps = self.steps_per_epoch * self._epochs
        self.step = 0
        self.best = Trained()

    def learn(self) -> None:
        # Chance depends on the seed and the step alone, so a checkpoint need not hold any generator's state.
        epoch, batch = divmod(self.step, self.steps_per_epoch)
        count = self._clips_per_step
        if batch == 0 or self._epoch_clips is None:
            self._epoch_clips = self._draw(self._train, self.steps_per_epoch * count, self._chance(epoch))
        chance = self._chance(epoch, batch + 1)
        luck = Luck.draw(count, self._recipe.frames, chance, self._augment_inputs.count)
        torch.manual_seed(int(chance.integers(2**62)) + self._team.rank)

        progress = (self.step + 0.5) / self.steps
        rate = min(progress / _WARM_UP_SHARE, (1 - progress) / (1 - _WARM_UP_SHARE))
        self._optimiser.param_groups[0]["lr"] = self._params.learning_rate * rate
        self._network.train()
        clips, own = self._epoch_clips[batch * count : (batch + 1) * count], self._team.share(count)
        loss = self._loss(self._shared, self._train, clips[own], luck.of(own), epoch) / np.isfinite(clips.labels).sum()
        self._optimiser.zero_grad()
        # Gradients are averaged over the processes, and each has only its part of the loss.
        (loss * self._team.size).backward()
        torch.nn.utils.clip_grad_norm_(self._tuned, _MAX_GRADIENT_NORM)
        self._optimiser.step()
        self._loss_sum += self._team.total(loss.detach())
        self.step += 1

    def end_epoch(self) -> dict[str, float]:
        metrics = {
            "epoch": self.step / self.steps_per_epoch,
            "train_loss": self._loss_sum.item() / self.steps_per_epoch,
        }
        self._loss_sum.zero_()
        if len(self._validation):
            self._network.eval()
            metrics |= {"validation_loss": self._validation_loss()}
            metrics |= {} if self._recipe.self_supervision else self._validation_errors()
        if not all(map(math.isfinite, metrics.values())):
            raise FleetloopError("Training diverged: its loss is not a number. Lower train.learning_rate.")
        if (loss := metrics.get("validation_loss", 0)) <= self.best.least_loss * _LOSS_MARGIN:
            weights = {name: value.cpu().contiguous().clone() for name, value in self._network.state_dict().items()}
            self.best = Trained(weights, metrics, min(loss, self.best.least_loss))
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
        """The first process keeps the checkpoint, and the others may be on hosts that cannot see it."""
        state = None
        if self._team.rank == 0 and path.exists():
            try:
                state = torch.load(path, map_location="cpu", weights_only=True)
            except (OSError, EOFError, RuntimeError, pickle.UnpicklingError) as error:
                raise FleetloopError(f"The checkpoint {path} is damaged. Delete it to train from the start.") from error
        if state := self._team.leaders(state):
            self._network.load_state_dict(state["network"])
            self._optimiser.load_state_dict(state["optimiser"])
            self._loss_sum.copy_(state["loss_sum"])
            self.step, self.best = state["step"], Trained(**state["best"])

    @torch.no_grad()
    def _validation_loss(self) -> float:
        """On changed views, the same at every epoch.

        On recorded views alone, an early epoch that has not yet learnt to steer back often looks the best.
        """
        samples, chance, count = self._validation, self._chance(), self._clips_per_step
        clips = self._draw(samples, math.ceil(len(samples) / self._recipe.frames), chance)
        luck = Luck.draw(len(clips), self._recipe.frames, chance, self._augment_inputs.count)
        batches = [slice(start, start + count) for start in range(0, len(clips), count)]
        loss = torch.zeros((), device=self._team.device)
        for batch in batches[self._team.share(len(batches))]:
            loss += self._loss(self._learner, samples, clips[batch], luck.of(batch), self._epochs - 1)
        return self._team.total(loss).item() / int(np.isfinite(clips.labels).sum())

    @torch.no_grad()
    def _validation_errors(self) -> dict[str, float]:
        """On the views as recorded, each with the history that it would have in the car."""
        samples, device = self._validation, self._team.device
        squares = torch.zeros(len(self._targets), device=device)
        own = samples.labelled[self._team.share(len(samples))]
        for rows in _batches(own, _WINDOWS_AT_ONCE):
            seen, windows = np.unique(samples.windows(rows, self._recipe.frames, self._stride), return_inverse=True)
            with self._autocast:
                parts = _batches(seen, self._params.batch_size)
                features = torch.cat([self._encode(samples, part) for part in parts])[
                    send(windows, device, torch.int64)
                ]
                outputs = self._network.decide(features, send_inputs(samples, rows, device)).float()
            predicted = likeliest(outputs, self._recipe.candidates)
            squares += (predicted - send(samples.labels[rows], device)).square().nansum(dim=0)
        totals = zip(self._targets, self._team.total(squares).tolist(), np.isfinite(samples.labels).sum(0), strict=True)
        return {f"validation_{target.name}_rmse": math.sqrt(total / count) for target, total, count in totals if count}

    def _encode(self, samples: Samples, rows: Rows) -> Tensor:
        device = self._team.device
        return self._network.encode_all(send_pictures(samples, rows, device), send_inputs(samples, rows, device))

    def _chance(self, *moment: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self._params.seed, spawn_key=moment))

    def _draw(self, samples: Samples, count: int, chance: np.random.Generator) -> Clips:
        weights = rarity_weights(samples, self._targets, self._params.balance)
        weights *= np.where(samples.captured[samples.labelled], self._params.clip_weight, 1)
        return draw_clips(samples, weights, count, self._recipe.frames, self._stride, chance)

    def _loss(self, network: torch.nn.Module, samples: Samples, clips: Clips, luck: Luck, epoch: int) -> Tensor:
        """The sum over every label that there is."""
        if self._recipe.self_supervision:
            with self._autocast:
                each: Tensor = network(samples, clips.rows, luck)
            return each @ send(np.isfinite(clips.labels).sum((1, 2)), self._team.device)
        pictures, labels = self._augment(samples, clips, luck)
        inputs = self._augment_inputs(samples, clips, luck, epoch, self._epochs)
        with self._autocast:
            predicted = network(pictures, inputs)
        return total_loss(self._recipe, predicted.float().flatten(0, 1), labels.flatten(0, 1), self._importance)


def _batches(rows: Rows, size: int) -> list[Rows]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _start_from(network: Network, path: str) -> None:
    try:
        network.load_state_dict(load_file(Path(path).expanduser()))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise FleetloopError(
            f"{path} does not hold the weights of this network. Give train.start_from those of a training with the "
            "same recipe, sizes and outputs, or leave it out."
        ) from error
