"""Dataset versions that leave the platform, and the models that come back."""

import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from django.db import transaction

from fleet.runs.models import Run
from fleet.storage import s3, store
from fleet.training import composition, jobs
from fleet.training.models import Dataset, Job, TrainedModel, Version, VersionStretch
from fleet.training.parameters import checked_params
from pipelines.datasets.files import PULLED_FOLDERS, FromStore
from pipelines.datasets.spec import forward_camera
from pipelines.datasets.version import DATASET_FILE, DatasetVersion
from pipelines.erased import cannot_rebuild
from pipelines.params import Params
from pipelines.progress import Report
from pipelines.repository import Checkout, code_version
from pipelines.store import model_file_key
from vehiclelogger.driving.bundle import Bundle, BundleManifest
from vehiclelogger.driving.preprocess import same_shape
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import make_folder, sha256_of
from vehiclelogger.runs.header import load_document
from vehiclelogger.runs.manifest import Document, Manifest


class Submission(Document):
    """A bundle that was trained elsewhere and lies in the store."""

    key: str
    sha256: str
    lineage: dict[str, str]
    """The bundle's own word."""

    def claimed_version(self, dataset: Dataset) -> Version | None:
        return dataset.versions.filter(sha256=self.lineage.get("dataset_sha256", "")).last()

    def claimed_start(self, dataset: Dataset) -> TrainedModel | None:
        named = re.fullmatch("model ([0-9]{1,9})", self.lineage.get("started_from", ""))
        return dataset.trained_models.filter(pk=named[1]).first() if named else None


def newest_commit(dataset: Dataset) -> str | None:
    return dataset.trained_models.values_list("commit", flat=True).first()


@transaction.atomic
def record(dataset: Dataset, checkout: Checkout, commit: str, version: DatasetVersion, params: Params) -> Version:
    """Keep a commit's contents in rows, so that lineage is a query."""
    held = [(run.header.manifest.id, stretch) for run in version.runs for stretch in run.stretches]
    durations_ns: Counter[str] = Counter()
    for _, stretch in held:
        durations_ns[f"{stretch.split}_ns"] += stretch.end_ns - stretch.start_ns
    facts = {
        "sha256": sha256_of(checkout.folder / DATASET_FILE),
        "params": params.flat(),
        "run_count": len(version.runs),
        "thinning": version.thinning and version.thinning.model_dump(),
    }
    recorded, made = dataset.versions.get_or_create(commit=commit, defaults={**facts, **durations_ns})
    if made:
        rows = (
            VersionStretch(
                version=recorded, run_id=run_id, start_ns=part.start_ns, end_ns=part.end_ns, split=part.split
            )
            for run_id, part in held
        )
        VersionStretch.objects.bulk_create(rows, batch_size=5000)
    return recorded


def pull(*, dataset: Dataset, out: Path, overrides: Sequence[str], report: Report) -> Version:
    """Make a version of the dataset as it stands, and lay it out with its runs. Asking again resumes."""
    params = checked_params(dataset, [*dataset.overrides, *overrides])
    _make_room(out)
    version = composition.make_version(dataset, composition.teaching_runs(dataset))
    FromStore(out).pull(version, report)
    with tempfile.TemporaryDirectory() as scratch:
        checkout = Checkout(Path(scratch), store())
        checkout.open(newest_commit(dataset))
        checkout.write(version, params)
        commit = checkout.commit(f"Pull {version.name} with {len(version.runs)} runs\n\nCode: {code_version()}")
        recorded = record(dataset, checkout, commit, version, params)
        shutil.copytree(checkout.folder, out, dirs_exist_ok=True)
    return recorded


def pull_again(*, dataset: Dataset, commit: str, out: Path, report: Report) -> Version:
    """Lay out an earlier version with its runs. `commit` may be the start of one."""
    found = list(dataset.versions.filter(commit__startswith=commit.lower())[:2])
    if len(found) != 1:
        raise FleetloopError(f"No one version of {dataset} has the commit {commit!r}. Its page lists them.")
    (version,) = found
    if erased := version.stretches.exclude(run_id__in=Run.objects.values("pk")).first():
        raise cannot_rebuild(dataset.name, erased.run_id)
    _make_room(out)
    with tempfile.TemporaryDirectory() as scratch:
        checkout = Checkout(Path(scratch), store())
        checkout.open(version.commit)
        FromStore(out).pull(load_document(DatasetVersion, checkout.folder / DATASET_FILE), report)
        shutil.copytree(checkout.folder, out, dirs_exist_ok=True)
    return version


def _make_room(out: Path) -> None:
    if out.exists() and not (out.is_dir() and {path.name for path in out.iterdir()} <= set(PULLED_FOLDERS)):
        raise FleetloopError(f"{out} is already there. Give --out a new or empty folder.")
    make_folder(out)


def submit(*, dataset: Dataset, path: Path) -> Job:
    """Queue a job that takes a bundle through the gate. Nothing is stored unless it runs and fits the dataset."""
    from vehiclelogger.driving.runtime import Pilot  # Only this needs ONNX Runtime.

    bundle = Bundle.open(path)
    Pilot(bundle).verify()
    runs = composition.teaching_runs(dataset)
    composition.plan_splits(dataset, runs)
    _check_fit(bundle.manifest, runs[0].header.manifest, dataset)
    jobs.refuse_if_busy(dataset)
    sha256 = sha256_of(path)
    submission = Submission(key=model_file_key(sha256, ".bundle"), sha256=sha256, lineage=bundle.manifest.lineage)
    s3().upload_file(str(path), store().bucket, submission.key)
    with transaction.atomic():
        jobs.refuse_if_busy(dataset := jobs.lock(dataset))
        return jobs.queue(dataset, submission=submission.model_dump())


def _check_fit(model: BundleManifest, run: Manifest, dataset: Dataset) -> None:
    camera, unit = forward_camera(run), run.vehicle.steering_unit
    if not same_shape(model.camera, camera.width, camera.height):
        fault = f"is for {model.camera.width}x{model.camera.height} frames, not {camera.width}x{camera.height}"
    elif not any((output.name, output.unit) == ("steering", unit) for output in model.outputs):
        fault = f"gives no steering in the unit {unit}"
    else:
        return
    raise FleetloopError(f"The model {fault}, so it does not fit {dataset}. Train on `fleetloop dataset pull`'s runs.")
