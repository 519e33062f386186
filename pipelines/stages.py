"""The stages of dvc.yaml. Each reads a checkout and writes its outputs there.

A stage imports what it needs when it starts: torch takes seconds to load, and two of the four do without it.
"""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pipelines import outputs
from pipelines.datasets.files import PULLED_FOLDERS, FromStore
from pipelines.datasets.version import DATASET_FILE, IN_SERVICE, DatasetVersion
from pipelines.erased import refuse_erased
from pipelines.outputs import Failure, Progress, Stage
from pipelines.params import Params
from pipelines.prepare import Prepared, prepare
from pipelines.progress import Report
from pipelines.recipes import load_recipe
from pipelines.store import Store, StoreOutageError
from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import sha256_of, write_atomically
from vehiclelogger.runs.header import load_document, save_document

# The progress file gains a line for each hundredth of a stage, however many steps that is.
_PROGRESS_LINES = 100


@dataclass(frozen=True)
class _Job:
    checkout: Path
    dataset: DatasetVersion
    params: Params
    report: Report

    def prepared(self, report: Report = lambda *_: None) -> Prepared:
        """Quick once the cache holds the frames. DVC may have skipped `prepare` on a host whose cache does not."""
        return prepare(
            self.dataset, load_recipe(self.params.recipe), self.params.prepare, FromStore(self.checkout), report
        )

    def made(self, output: Path) -> Path:
        if not (self.checkout / output).is_file():
            raise FleetloopError(f"The checkout has no {output}. Run the earlier stages first, with `dvc repro`.")
        return self.checkout / output

    def write_json(self, output: Path, content: object) -> None:
        write_atomically(self.checkout / output, json.dumps(content, indent=1).encode())


def run_stage(stage: Stage, checkout: Path) -> None:
    if not (checkout / DATASET_FILE).is_file():
        raise FleetloopError(f"{checkout} has no {DATASET_FILE}. Run this in a checkout of a dataset version.")
    (checkout / outputs.FAILURE).unlink(missing_ok=True)

    def report(done: int, total: int, metrics: dict[str, float]) -> None:
        if metrics or done == total or done % max(total // _PROGRESS_LINES, 1) == 0:
            Progress(stage=stage, done=done, total=total, metrics=metrics).append_to(checkout)

    try:
        report(0, 1, {})
        dataset = load_document(DatasetVersion, checkout / DATASET_FILE)
        # A checkout that was pulled with its runs needs no store, and may be where there is none.
        if os.environ.get("S3_BUCKET") and not (checkout / PULLED_FOLDERS[0]).is_dir():
            refuse_erased(dataset, Store.from_environment())
        _STAGES[stage](_Job(checkout, dataset, Params.load(path=checkout / outputs.PARAMS_FILE), report))
    except FleetloopError as error:
        outage = isinstance(error, StoreOutageError)
        save_document(Failure(stage=stage, message=str(error), outage=outage), checkout / outputs.FAILURE)
        raise


def _prepare(job: _Job) -> None:
    prepared = job.prepared(job.report)
    splits = {"train": prepared.train, "validation": prepared.validation}
    summary = {name: {"samples": len(samples), "sha256": samples.digest()} for name, samples in splits.items()}
    losses = {"left_out": prepared.left_out, "frames_left_out": prepared.frames_left_out}
    job.write_json(outputs.PREPARED, {"model": prepared.spec.model_dump(), **summary, **losses})


def _train(job: _Job) -> None:
    from safetensors.torch import save

    from pipelines.train import train

    prepared, params = job.prepared(), job.params.train
    if params.start_from == IN_SERVICE:
        weights = FromStore(job.checkout).weights(job.dataset.in_service)
        params = params.model_copy(update={"start_from": str(weights)})
    trained = train(prepared, params, job.report)
    write_atomically(job.checkout / outputs.WEIGHTS, save(trained.weights))
    counts = {"train_samples": len(prepared.train), "validation_samples": len(prepared.validation)}
    job.write_json(outputs.TRAINING_METRICS, trained.metrics | counts)


def _export(job: _Job) -> None:
    from safetensors.torch import load_file

    from pipelines.export import export

    lineage = {"dataset": job.dataset.name, "dataset_sha256": sha256_of(job.checkout / DATASET_FILE)}
    if job.params.train.start_from == IN_SERVICE and job.dataset.in_service:
        lineage["started_from"] = f"model {job.dataset.in_service.version}"
    weights = load_file(job.made(outputs.WEIGHTS))
    bundle = export(job.prepared(), job.params.train, weights, lineage, int8=job.params.export.int8)
    bundle.save(job.checkout / outputs.BUNDLE)
    job.report(1, 1, {})


def _evaluate(job: _Job) -> None:
    from pipelines.gate import judge

    bundle, fetch = Bundle.open(job.made(outputs.BUNDLE)), FromStore(job.checkout)
    in_service = Bundle.open(fetch.bundle(job.dataset.in_service)) if job.dataset.in_service else None
    report = judge(bundle, job.dataset, job.params, fetch, job.report, in_service)
    save_document(report, job.checkout / outputs.GATE_REPORT)


_STAGES: dict[Stage, Callable[[_Job], None]] = {
    "prepare": _prepare,
    "train": _train,
    "export": _export,
    "evaluate": _evaluate,
}
