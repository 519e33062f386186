"""A training's parameters. Their defaults and meanings stand in params.yaml."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pipelines.recipes import load_recipe, recipe_names
from vehiclelogger.errors import FleetloopError, first_problem

DEFAULTS = Path(__file__).with_name("params.yaml")

DEMO_OVERRIDES = (
    "prepare.rate_hz=10",
    "prepare.width=120",
    "prepare.height=32",
    "train.stages=2",
    "train.frozen_stages=0",
    "train.epochs=8",
    "train.learning_rate=0.002",
    "evaluate.simulator_s=120",
)
"""A small model that learns the simulator's roads in under a minute."""

_Share = Annotated[float, Field(ge=0, le=1)]
_Side = Annotated[int, Field(ge=16, le=2048)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class PrepareParams(_Section):
    rate_hz: Annotated[float, Field(ge=1, le=240)]
    top: _Share
    bottom: _Share
    width: _Side
    height: _Side
    min_speed_mps: Annotated[float, Field(ge=0)]
    min_change: Annotated[int, Field(ge=0, le=255)]
    max_jitter_ms: Annotated[float, Field(ge=0)]
    auto_steering: str | None
    auto_speed: str | None
    mix_rigs: bool
    map_size: Annotated[int, Field(ge=8, le=512)]
    map_metres_per_pixel: Annotated[float, Field(ge=0.1, le=100)]

    def model_post_init(self, context: object) -> None:
        if self.top >= self.bottom:
            raise ValueError("top must be less than bottom")


class TrainParams(_Section):
    seed: Annotated[int, Field(ge=0, lt=2**32)]
    epochs: Annotated[int, Field(ge=1, le=10_000)] | None
    batch_size: Annotated[int, Field(ge=2, le=65_536)]
    learning_rate: Annotated[float, Field(gt=0, le=1)]
    weight_decay: _Share
    weights: str | None
    start_from: str | None
    stages: Annotated[int, Field(ge=1, le=4)]
    frozen_stages: Annotated[int, Field(ge=0, le=4)]
    device: Literal["auto", "cpu", "cuda"]
    bf16: bool
    balance: Annotated[float, Field(ge=0, le=10)]
    clip_weight: Annotated[float, Field(gt=0, le=100)]
    withholding: _Share
    without: str | None
    mirror: bool
    brightness: Annotated[float, Field(ge=0, le=0.8)]
    shake: Annotated[float, Field(ge=0, le=0.3)]
    occlusion: _Share
    latency_ms: Annotated[float, Field(ge=0, le=250)]
    shift: Annotated[float, Field(ge=0, le=0.3)]
    sway: _Share
    centring: Annotated[float, Field(gt=0, le=4)]
    turn_gain: Annotated[float, Field(ge=0)]
    slide_gain: Annotated[float, Field(ge=0)]


class ExportParams(_Section):
    int8: bool


class EvaluateParams(_Section):
    min_frames: Annotated[int, Field(ge=1)]
    max_test_s: Annotated[float, Field(ge=30)]
    simulator_s: Annotated[float, Field(ge=60, le=36_000)]
    town_routes: Annotated[int, Field(ge=0, le=1000)]
    max_error_share: Annotated[float, Field(gt=0, le=1)]
    min_correction: _Share
    min_resimulated_autonomy: _Share
    min_simulator_autonomy: _Share
    min_driving_score: Annotated[float, Field(ge=0, le=100)]
    max_step_ms: Annotated[float, Field(gt=0)]
    max_size_mb: Annotated[float, Field(gt=0)]
    max_regression: Annotated[float, Field(ge=0)]


class Params(_Section):
    recipe: str
    prepare: PrepareParams
    train: TrainParams
    export: ExportParams
    evaluate: EvaluateParams

    @classmethod
    def load(cls, overrides: Iterable[str] = (), path: Path | None = None) -> "Params":
        """The file's parameters, changed by overrides such as `train.epochs=3`. The last one wins.

        Without a file, an installed recipe's own defaults come before the overrides. A recipe's file is never run here.
        """
        if path is None:
            name = cls.load(overrides := list(overrides), DEFAULTS).recipe
            return cls.load([*(load_recipe(name).defaults if name in recipe_names() else ()), *overrides], DEFAULTS)
        try:
            document = cls.model_validate(yaml.safe_load(path.read_bytes())).model_dump()
            for override in overrides:
                key, value = _parse(override, known=_flatten(document))
                section, _, name = key.rpartition(".")
                (document[section] if section else document)[name] = value
            return cls.model_validate(document)
        except ValidationError as error:
            raise FleetloopError(f"A parameter is wrong ({first_problem(error)}). Correct it.") from error
        except (OSError, yaml.YAMLError) as error:
            cause = " ".join(str(error).split())
            raise FleetloopError(f"The parameters cannot be read ({cause}). Correct {path}.") from error

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.model_dump(), sort_keys=False)

    def flat(self) -> dict[str, object]:
        """Every parameter, by the key that overrides it."""
        return _flatten(self.model_dump())


def _parse(override: str, known: dict[str, object]) -> tuple[str, str | None]:
    key, equals, value = (part.strip() for part in override.partition("="))
    if not equals:
        raise FleetloopError(f"{override!r} sets no value. Write KEY=VALUE, such as train.epochs=3.")
    if key not in known:
        raise FleetloopError(f"There is no parameter {key!r}. Choose from {', '.join(known)}.")
    return key, None if value.lower() in ("null", "none") else value


def _flatten(document: dict[str, object]) -> dict[str, object]:
    flat: dict[str, object] = {}
    for key, value in document.items():
        flat |= {f"{key}.{name}": item for name, item in value.items()} if isinstance(value, dict) else {key: value}
    return flat
