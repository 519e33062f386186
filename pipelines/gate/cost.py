"""Whether the model is quick and small enough for a car."""

from collections.abc import Sequence

import numpy as np

from pipelines.gate import open_loop
from pipelines.gate.drivers import Model
from pipelines.gate.findings import found, not_run
from pipelines.gate.intervals import Estimate
from pipelines.outputs import Check
from pipelines.params import EvaluateParams

NAME = "cost"


def check(model: Model, in_service: Model | None, params: EvaluateParams) -> Check:
    if not _steps_s(model):
        return not_run(NAME, "The test split has no frame to time the model on.")
    ours = _estimates(model)
    step_ms, size_mb = ours["step_ms"].value, ours["size_mb"].value
    most_ms = min(params.max_step_ms, 1000 / model.bundle.manifest.rate_hz)
    summary = (
        f"A step takes {step_ms:.1f} ms of one core here, of {most_ms:.3g} allowed. "
        f"The model takes {size_mb:.1f} MB, of {params.max_size_mb:g} allowed."
    )
    passed = step_ms <= most_ms and size_mb <= params.max_size_mb
    return found(NAME, passed, summary, ours, _estimates(in_service) if in_service else None)


def _steps_s(model: Model) -> Sequence[float]:
    """Those on the camera's own frames, which cost what they would in the car to convert and scale."""
    return model.cpu_s[open_loop.NAME]


def _estimates(model: Model) -> dict[str, Estimate]:
    # The median of CPU time is what the model needs. Its tail, like the wall clock, shows how busy the worker is.
    median_ms, slow_ms = 1000 * np.quantile(_steps_s(model), (0.5, 0.99))
    size_mb = (len(model.bundle.encoder) + len(model.bundle.head)) / 1e6
    return {
        "step_ms": Estimate(float(median_ms)),
        "step_p99_ms": Estimate(float(slow_ms)),
        "size_mb": Estimate(size_mb),
    }
