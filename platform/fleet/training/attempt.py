"""One attempt at a job: make the dataset version, run its pipeline, and publish the model."""

import logging
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import transaction
from pydantic import BaseModel

from fleet.faults import explain
from fleet.storage import s3, store
from fleet.training import composition, jobs, registry, tracks
from fleet.training.lease import Lease, LeaseLostError
from fleet.training.models import Job, TrainedModel, Version
from fleet.training.progress import ProgressReader
from fleet.training.signals import model_judged
from fleet.training.versions import Submission, newest_commit, record
from pipelines import outputs
from pipelines.datasets.routes import RouteOverlap
from pipelines.datasets.version import IN_SERVICE, DatasetVersion
from pipelines.params import Params
from pipelines.repository import Checkout, code_version, dvc
from pipelines.store import StoreOutageError, is_outage, model_file_key
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import sha256_of

if TYPE_CHECKING:
    from pipelines.tracking import Tracker

POLL_S = 1.0
LOG_TAIL_BYTES = 16_384
_LOG = "log"

logger = logging.getLogger(__name__)


class CommandError(Exception):
    """DVC or a stage stopped without leaving a note that says why."""


class Result(BaseModel):
    """What lies in the store once a job has trained. The names are `TrainedModel`'s."""

    commit: str
    code_version: str
    bundle_key: str
    bundle_sha256: str
    bundle_size: int
    weights_sha256: str
    report: str
    compared_with_id: int | None
    route: RouteOverlap
    judged_on_id: int
    trained_on_id: int | None
    started_from_id: int | None


def run(job: Job) -> None:
    """A fault that the user must mend ends the job. Any other may pass, so the job is tried again."""
    try:
        with Lease(job) as lease:
            _publish(lease, Result.model_validate(job.result) if job.result else _train(lease))
    except LeaseLostError:
        logger.warning("Attempt %d at %s was cancelled or lost its lease, and stopped.", job.attempt, job)
    except Exception as error:
        if isinstance(error, FleetloopError) and not is_outage(error):
            jobs.finish(job, str(error))
        else:
            logger.exception("Attempt %d at %s failed.", job.attempt, job)
            jobs.retry_or_fail(job, _in_words(error), outage=is_outage(error))
    registry.close_abandoned_run(job)


def _train(lease: Lease) -> Result:
    job = lease.job
    submission = Submission.model_validate(job.submission) if job.submission else None
    lease.update(stage=job.stages[0], progress=0, failure="")
    params = Params.load(job.overrides)
    version = composition.make_version(job.dataset, composition.teaching(job.runs.accepted()))
    with _scratch(job) as scratch:
        checkout = Checkout(scratch, store())
        checkout.open(newest_commit(job.dataset))
        checkout.write(version, params)
        if submission:
            _adopt(lease, checkout, submission)
        with _dvc(lease, checkout, "repro", "--no-run-cache") as process:
            # MLflow loads while the first stage does.
            tracker = registry.tracker(job.dataset)
            job.mlflow_run = job.mlflow_run or tracker.start(f"job-{job.pk}", _settings(params, submission))
            lease.update(mlflow_run=job.mlflow_run)
            _follow(lease, checkout, process, tracker)
        lease.update(stage=Job.PUBLISHING, progress=0, seconds_left=None)
        with _dvc(lease, checkout, "push") as process:
            result = _store(job, checkout, version, params, submission)
            process.wait()
    lease.update(result=result.model_dump(mode="json"))
    return result


def _adopt(lease: Lease, checkout: Checkout, submission: Submission) -> None:
    """Put the submitted bundle where the export stage would have."""
    bundle = checkout.folder / outputs.BUNDLE
    s3().download_file(store().bucket, submission.key, str(bundle))
    if sha256_of(bundle) != submission.sha256:
        raise FleetloopError(f"The stored bundle {submission.key} is damaged. Submit it again.")
    checkout.only_evaluate()
    with _dvc(lease, checkout, "add", str(outputs.BUNDLE)) as process:
        process.wait()


def _settings(params: Params, submission: Submission | None) -> dict[str, object]:
    """The dataset's training parameters say nothing of a model that was trained elsewhere."""
    if submission is None:
        return params.flat()
    gate = {key: value for key, value in params.flat().items() if key.startswith("evaluate.")}
    return gate | {f"claimed.{key}": value for key, value in submission.lineage.items()}


def _follow(lease: Lease, checkout: Checkout, process: subprocess.Popen[bytes], tracker: "Tracker") -> None:
    reader, shown = ProgressReader(checkout.folder / outputs.PROGRESS, lease.job.curve), ""
    while process.returncode is None:
        with suppress(subprocess.TimeoutExpired):
            process.wait(POLL_S)
        if shown != (shown := _log_tail(checkout)):
            lease.update(log=shown)
        if lines := reader.read():
            share = lines[-1].done / max(1, lines[-1].total)
            lease.update(stage=lines[-1].stage, progress=share, seconds_left=reader.seconds_left, curve=reader.curve)
        if any(line.metrics for line in lines):
            try:
                tracker.log_curve(lease.job.mlflow_run, reader.curve)
            except Exception as error:
                logger.warning("MLflow will be sent the metrics of %s later: %s", lease.job, error)


def _store(
    job: Job, checkout: Checkout, version: DatasetVersion, params: Params, submission: Submission | None
) -> Result:
    bundle, code = checkout.folder / outputs.BUNDLE, code_version()
    report = outputs.GateReport.model_validate_json((checkout.folder / outputs.GATE_REPORT).read_bytes())
    key, sha256 = (submission.key, submission.sha256) if submission else _upload(bundle)
    deed = "Judge a submitted model for" if submission else "Train"
    commit = checkout.commit(f"{deed} {version.name} on {len(version.runs)} runs\n\nJob: {job.pk}\nCode: {code}")
    judged_on = record(job.dataset, checkout, commit, version, params)
    trained_on = submission.claimed_version(job.dataset) if submission else judged_on
    own_start = job.dataset.model_in_service if params.train.start_from == IN_SERVICE else None
    started_from = submission.claimed_start(job.dataset) if submission else own_start
    return Result(
        commit=commit,
        code_version=code,
        bundle_key=key,
        bundle_sha256=sha256,
        bundle_size=bundle.stat().st_size,
        weights_sha256="" if submission else _upload(checkout.folder / outputs.WEIGHTS)[1],
        report=report.model_dump_json(),
        compared_with_id=version.in_service.version if version.in_service and report.in_service_sha256 else None,
        route=tracks.route_overlap(version),
        judged_on_id=judged_on.pk,
        trained_on_id=trained_on.pk if trained_on else None,
        started_from_id=started_from.pk if started_from else None,
    )


def _upload(path: Path) -> tuple[str, str]:
    """The key and the hash. A key is named after its content, so an attempt that is too late overwrites nothing."""
    sha256 = sha256_of(path)
    key = model_file_key(sha256, path.suffix)
    s3().upload_file(str(path), store().bucket, key)
    return key, sha256


def _publish(lease: Lease, result: Result) -> None:
    """This needs only the store, so an MLflow that is down does not cost the training."""
    job, report = lease.job, outputs.GateReport.model_validate_json(result.report)
    lease.update(progress=0.5)
    tracker = registry.tracker(job.dataset)
    job.refresh_from_db(fields=["curve"])
    gate = {f"gate.{name}": [(0, value)] for name, value in report.metrics.items()}
    tracker.log_curve(job.mlflow_run, job.curve | gate)
    with _scratch(job) as scratch:
        s3().download_file(store().bucket, result.bundle_key, str(scratch / outputs.BUNDLE))
        tracker.log_bundle(job.mlflow_run, scratch / outputs.BUNDLE)
    tags = {
        "dataset_commit": result.commit,
        "code_version": result.code_version,
        "bundle_sha256": result.bundle_sha256,
        "gate_passed": str(report.passed).lower(),
        "shadow_only": str(report.shadow_only).lower(),
        "submitted": str(bool(job.submission)).lower(),
        "trained_on": Version.objects.get(pk=result.trained_on_id).commit if result.trained_on_id else "unknown",
        "job": str(job.pk),
    }
    mlflow_version = tracker.register(job.mlflow_run, tags)
    with transaction.atomic():
        if not jobs.finish(job):
            raise LeaseLostError
        model = TrainedModel.objects.create(
            dataset=job.dataset,
            job=job,
            gate_passed=report.passed,
            shadow_only=report.shadow_only,
            for_cars=report.for_cars,
            submitted=bool(job.submission),
            mlflow_run=job.mlflow_run,
            mlflow_version=mlflow_version,
            **result.model_dump(mode="json"),
        )
        model_judged.send(TrainedModel, model=model)


@contextmanager
def _dvc(lease: Lease, checkout: Checkout, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    """Run DVC beside the block, which waits for it, and raise if it failed."""
    note = checkout.folder / outputs.FAILURE
    with lease.running(dvc(*arguments), checkout.folder, checkout.environment(), checkout.scratch / _LOG) as process:
        yield process
    lease.update(log=(tail := _log_tail(checkout)))
    if process.returncode and note.exists():
        failure = outputs.Failure.model_validate_json(note.read_bytes())
        raise (StoreOutageError if failure.outage else FleetloopError)(failure.message)
    if process.returncode:
        raise CommandError(_last_words(tail, process.returncode))


def _log_tail(checkout: Checkout) -> str:
    log = checkout.scratch / _LOG
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - LOG_TAIL_BYTES))
        return file.read().decode(errors="replace").replace("\0", "")


def _last_words(log: str, status: int) -> str:
    lines = [line.strip() for line in log.splitlines() if line.strip()] or [f"exit status {status}"]
    if status == 137 or lines[-1].endswith(("exited with -9", "exited with 137")):
        return "The training was killed, most likely for want of memory. Lower train.batch_size, or add memory."
    # DVC's own last line only names the stage; the stage's comes before it.
    cause = lines[-2] if len(lines) > 1 and lines[-1].startswith("ERROR: failed to reproduce") else lines[-1]
    return f"The pipeline stopped ({cause[:300]}). Read the job's log."


def _in_words(error: Exception) -> str:
    if isinstance(error, CommandError):
        return str(error)
    cause = " ".join(str(error).split())[:300] or type(error).__name__
    return (
        explain(error) or f"The worker could not go on ({cause}). Check that MLflow is up, and read the worker's log."
    )


@contextmanager
def _scratch(job: Job) -> Iterator[Path]:
    """A folder for this attempt alone. Those that killed workers left on this host go first."""
    root = settings.HOME / "checkouts"
    folders = list(root.glob("*"))
    running = Job.objects.filter(state=Job.State.RUNNING).values_list("pk", "attempt")
    in_use = {f"{pk}-{attempt}" for pk, attempt in running}
    scratch = root / f"{job.pk}-{job.attempt}"
    for folder in folders:
        if folder.name not in in_use or folder == scratch:
            shutil.rmtree(folder, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
