"""What the stages leave in a checkout, for whoever runs them to read. Paths are relative to the checkout."""

from pathlib import Path
from typing import Literal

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


class Check(_Note):
    name: str
    outcome: Literal["passed", "failed", "not run"]
    summary: str
    """One sentence, for a person."""
    figures: dict[str, float] = {}


class GateReport(_Note):
    checks: tuple[Check, ...]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        """A check that did not run has not passed."""
        return bool(self.checks) and all(check.outcome == "passed" for check in self.checks)

    @property
    def metrics(self) -> dict[str, float]:
        """Every figure, as `CHECK.FIGURE`."""
        return {f"{check.name}.{name}": value for check in self.checks for name, value in check.figures.items()}
