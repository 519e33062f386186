"""What the stages leave in a checkout, for whoever runs them to read. Paths are relative to the checkout."""

from pathlib import Path
from typing import Literal
from uuid import UUID

from pydantic import BaseModel, ConfigDict, computed_field

Stage = Literal["prepare", "train", "export", "evaluate"]
STAGES: tuple[Stage, ...] = ("prepare", "train", "export", "evaluate")

PIPELINE_FILE = Path("dvc.yaml")
PARAMS_FILE = Path("params.yaml")
PIPELINE_SOURCE = Path(__file__).parent / PIPELINE_FILE
"""The pipeline to copy into a checkout."""

PREPARED = Path("prepared.json")
WEIGHTS = Path("weights.safetensors")
BUNDLE = Path("model.bundle")
TRAINING_METRICS = Path("training.json")
"""One flat JSON object of numbers. Git keeps it and the gate's report; DVC keeps the three files above."""
GATE_REPORT = Path("gate.json")

PROGRESS = Path("progress.jsonl")
FAILURE = Path("failure.json")
UNVERSIONED = (PROGRESS, FAILURE)
"""These belong in the checkout's .gitignore."""

RESIMULATION, SIMULATOR, TOWN = CLOSED_LOOP_CHECKS = ("resimulation", "simulator", "town")
SliceKind = Literal["vehicle", "speed", "turns", "tag", "capture"]


class _Note(BaseModel):
    model_config = ConfigDict(frozen=True)


class Progress(_Note):
    """A line of PROGRESS. A line that has metrics ends an epoch, and `done` is then their step."""

    stage: Stage
    done: int
    total: int
    metrics: dict[str, float] = {}

    def append_to(self, checkout: Path) -> None:
        with (checkout / PROGRESS).open("a") as file:
            file.write(self.model_dump_json() + "\n")


class Failure(_Note):
    """Why a stage stopped, when it is something that the user can mend."""

    stage: Stage
    message: str
    outage: bool = False
    """The store did not answer, so the stage is worth trying again as it is."""


class _Measured(_Note):
    figures: dict[str, float] = {}
    intervals: dict[str, tuple[float, float]] = {}
    """The 95% interval of each figure that has one."""
    in_service: dict[str, float] = {}
    """The same figures for the model in service, on the same driving."""


class Slice(_Measured):
    """A part of the test driving, such as the kind `speed` and the name `over 70 km/h`."""

    kind: SliceKind
    name: str


class Moment(_Measured):
    """A few seconds of the test driving, in run time."""

    run: UUID
    start_ns: int
    end_ns: int


class Check(_Measured):
    name: str
    outcome: Literal["passed", "failed", "not run"]
    summary: str
    """A sentence or two, for a person."""
    required: bool = True
    """Whether the gate fails when this check cannot run."""
    slices: tuple[Slice, ...] = ()
    worst: tuple[Moment, ...] = ()
    """Where the model did worst, the worst first."""


class GateReport(_Note):
    checks: tuple[Check, ...]
    in_service_sha256: str | None = None
    """The bundle that the model was compared with."""
    for_cars: bool = True
    """If not, the model analyses runs on the platform, and was not judged as a driver."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        """No check failed, and all that are required ran."""
        required = [check.outcome for check in self.checks if check.required or check.outcome == "failed"]
        return set(required) == {"passed"}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def shadow_only(self) -> bool:
        """There is no closed-loop result, so nothing shows that the model can drive."""
        return self.for_cars and all(c.outcome == "not run" for c in self.checks if c.name in CLOSED_LOOP_CHECKS)

    @property
    def metrics(self) -> dict[str, float]:
        """Every figure, as `CHECK.FIGURE`."""
        return {f"{check.name}.{name}": value for check in self.checks for name, value in check.figures.items()}
