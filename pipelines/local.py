"""Training from folders on this machine, with no platform, store or DVC."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from uuid import UUID

from pipelines.datasets.files import FromFolders, with_files
from pipelines.datasets.splits import GAP_NS, OPEN_END_NS, SHARES
from pipelines.datasets.version import DatasetRun, DatasetVersion, Span, Split, Stretch
from pipelines.params import Params
from pipelines.prepare import prepare
from pipelines.progress import Report
from pipelines.recipes import load_recipe
from vehiclelogger.cli.console import progress_bar, say
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import make_folder, write_atomically
from vehiclelogger.runs.reader import Run
from vehiclelogger.units import NS_PER_S

_ROUND_NS = 60 * NS_PER_S


def train_locally(training: Sequence[Path], validation: Sequence[Path], out: Path, params: Params) -> None:
    recipe = load_recipe(params.recipe)
    if out.is_dir():
        raise FleetloopError(f"{out} is a folder. Give --out a file's name, such as {out / 'model.bundle'}.")
    train_runs, validation_runs = ([Run.open(folder) for folder in folders] for folders in (training, validation))
    if {run.manifest.drive_id for run in train_runs} & {run.manifest.drive_id for run in validation_runs}:
        _tell("A drive is in both --train and --validate, so the validation error will flatter the model.")
    with _reporting("Preparing") as report:
        dataset, fetch = local_dataset(train_runs, validation_runs), FromFolders([*train_runs, *validation_runs])
        prepared = prepare(dataset, recipe, params.prepare, fetch, report)
    make_folder(out.parent)
    for sentence in prepared.left_out:
        _tell(f"Left out: {sentence}")
    if validation_runs and not len(prepared.validation):
        raise FleetloopError("The runs of --validate have no labelled frame. Give others, or leave --validate out.")
    _tell(f"Training on {len(prepared.train):,} frames and validating on {len(prepared.validation):,}.")

    # torch takes seconds to load, so whatever can be refused without it comes first.
    from safetensors.torch import save

    from pipelines.export import export
    from pipelines.train import train

    with _reporting("Training") as report:
        trained = train(prepared, params.train, report)
    if _leads():
        lineage = {"dataset_sha256": prepared.train.digest()}
        export(prepared, params.train, trained.weights, lineage, int8=params.export.int8).save(out)
        write_atomically(out.with_name(f"{out.name}.safetensors"), save(trained.weights))
        say(f"Wrote {out} ({_words(trained.metrics)}).")


def local_dataset(training: Sequence[Run], validation: Sequence[Run]) -> DatasetVersion:
    """With no runs to validate on, it holds out stretches of the others. A clip whose source is there only marks it."""
    clips: defaultdict[UUID, list[Span]] = defaultdict(list)
    for run in training:
        if capture := run.manifest.capture:
            span = Span(start_ns=run.header.start_ns, end_ns=run.header.duration_ns)
            is_held = any(other.manifest.id == capture.source for other in training)
            clips[capture.source if is_held else run.manifest.id].append(span)
    chosen = [
        (run, _whole("train") if validation or run.manifest.capture else hold_out(run.header.duration_ns))
        for run in training
        if not run.manifest.capture or run.manifest.id in clips
    ]
    chosen += [(run, _whole("validation")) for run in validation]
    runs = (
        DatasetRun(header=with_files(run.header, run.files()), stretches=own, captured=tuple(clips[run.manifest.id]))
        for run, own in chosen
    )
    return DatasetVersion(name="local", runs=tuple(runs))


def hold_out(duration_ns: int) -> tuple[Stretch, ...]:
    """Cut a run into rounds of a minute or two, and validate on the end of each. A short run only trains."""
    rounds = max(duration_ns // _ROUND_NS, 1)
    round_ns = duration_ns // rounds
    held_ns = round(round_ns * SHARES["validation"])
    if held_ns < GAP_NS:
        return _whole("train")
    stretches = []
    for index in range(rounds):
        start_ns, end_ns = index * round_ns + (GAP_NS if index else 0), (index + 1) * round_ns
        stretches.append(Stretch(start_ns=start_ns, end_ns=end_ns - held_ns - GAP_NS, split="train"))
        stretches.append(Stretch(start_ns=end_ns - held_ns, end_ns=end_ns, split="validation"))
    return tuple(stretches)


def _whole(split: Split) -> tuple[Stretch, ...]:
    return (Stretch(start_ns=0, end_ns=OPEN_END_NS, split=split),)


def _leads() -> bool:
    """Of the processes that torchrun starts, the first speaks and writes for all."""
    return os.environ.get("RANK", "0") == "0"


def _tell(text: str) -> None:
    if _leads():
        say(text)


@contextmanager
def _reporting(label: str) -> Iterator[Report]:
    if not _leads():
        yield lambda *_: None
        return
    with progress_bar(label) as update:

        def report(done: int, total: int, metrics: dict[str, float]) -> None:
            update(done, total)
            if metrics:
                say(f"{done / total:4.0%} {_words(metrics)}")

        yield report


def _words(metrics: dict[str, float]) -> str:
    """Of the errors, only the first output's."""
    return ", ".join(f"{name.replace('_', ' ')} {value:.3g}" for name, value in list(metrics.items())[:4])
