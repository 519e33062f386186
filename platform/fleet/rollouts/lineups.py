"""Which models a car should have, given the rollouts. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from vehiclelogger.sync.protocol import Lineup, Model


@dataclass(frozen=True)
class Offer:
    """An active rollout."""

    rollout_id: int
    model: Model
    stage: str
    groups: frozenset[int] | None
    """Whom its present stage reaches. None is everyone."""
    only: frozenset[UUID] | None = None
    """While it is paused."""

    def reaches(self, vehicle_id: UUID, group_id: int | None) -> bool:
        return (self.groups is None or group_id in self.groups) and (self.only is None or vehicle_id in self.only)


def choose(
    offers: Sequence[Offer], *, pinned: Model | None = None, preloaded: Sequence[Model] = ()
) -> tuple[Lineup, int | None]:
    """The line-up, and the rollout that decides it. `offers` are those that reach the car, newest first."""
    serving = next((offer for offer in offers if offer.stage == "all"), None)
    trial = next((offer for offer in offers if offer.stage != "all"), None)
    current, beside, decider = serving.model if serving else None, None, trial or serving
    if pinned:
        current, decider = pinned, None
    elif trial:
        other = current if current and current.version != trial.model.version else None
        if trial.stage == "canary":
            current, beside = trial.model, other and _watching(other)
        elif other:
            beside = _watching(trial.model)
        else:
            current = current or _watching(trial.model)
    choices = {model.version: model for model in (*preloaded, current) if model} if preloaded else {}
    lineup = Lineup(
        current=current or next(iter(choices.values()), None),
        beside=beside,
        preloaded=tuple(choices[version] for version in sorted(choices)),
    )
    return lineup, decider.rollout_id if decider else None


def _watching(model: Model) -> Model:
    return model.model_copy(update={"may_drive": False})
