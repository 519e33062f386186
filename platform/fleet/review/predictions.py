"""Running a model over a run, a video file at a time, on the background worker.

The rows are the queue: a task only says "do the next", and a timer says so again whenever the work has stalled. Working
on a file twice gives the same result, so the lease only saves work.
"""

from datetime import timedelta

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone
from pydantic import BaseModel, Field

from fleet.accounts.access import require
from fleet.accounts.models import Role, User
from fleet.review.models import Prediction
from fleet.runs.models import Run
from fleet.runs.previews import Clip, Preview
from fleet.training.models import TrainedModel
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.manifest import SEGMENT_NS, camera_track
from vehiclelogger.units import NS_PER_S

LEASE = timedelta(minutes=2)
MAX_ATTEMPTS = 3


class Progress(BaseModel):
    done: list[int] = Field(description="The ids of the video files whose predictions can be fetched.")
    waiting: int
    problems: list[str]


class Outputs(BaseModel):
    start_s: float
    offsets_ms: list[float]
    outputs: dict[str, list[float]] = Field(description="By name, a value for each frame.")


def models_for(run: Run) -> QuerySet[TrainedModel]:
    """Those of the run's rig, newest first."""
    return TrainedModel.objects.filter(dataset__rig=run.rig, for_cars=True).select_related("dataset").defer("report")


def want_predictions(*, run: Run, model: TrainedModel, at_s: float, retry: bool, by: User | None) -> None:
    """Queue what is not yet done, with the video at `at_s` first."""
    from fleet.review.tasks import send_prediction  # The tasks import this module.

    require(by, Role.REVIEWER)
    camera = run.header.manifest.forward_camera
    videos = run.files.filter(playable=True, path__contains=f"/{camera_track(camera or '')}.")
    if not (file_ids := set(videos.values_list("pk", flat=True))):
        raise FleetloopError("A model needs video, and none of this run's has arrived. Ask the car for it first.")
    rows, now = _rows(run, model), timezone.now()
    if retry:
        rows.filter(state=Prediction.State.FAILED).delete()
    new = file_ids - set(rows.values_list("file_id", flat=True))
    Prediction.objects.bulk_create(
        (Prediction(file_id=file_id, model=model, wanted_at=now) for file_id in new), ignore_conflicts=True
    )
    # Files of one age go in order of path, so the work runs on from the cursor.
    from_cursor = f"segments/{int(at_s * NS_PER_S) // SEGMENT_NS:05d}/"
    rows.filter(state=Prediction.State.WAITING, file__path__gte=from_cursor).update(wanted_at=timezone.now())
    if new:
        transaction.on_commit(send_prediction, robust=True)


def progress_of(run: Run, model: TrainedModel) -> Progress:
    rows = list(_rows(run, model).values_list("file_id", "state", "problem"))
    return Progress(
        done=[file_id for file_id, state, _ in rows if state == Prediction.State.DONE],
        waiting=sum(state == Prediction.State.WAITING for _, state, _ in rows),
        problems=sorted({problem for _, _, problem in rows if problem}),
    )


def outputs_of(prediction: Prediction) -> Outputs:
    start_s = _clip(prediction).start_s(prediction.file.run.header)
    return Outputs(start_s=start_s, offsets_ms=prediction.offsets_ms, outputs=prediction.outputs)


def predict_next() -> bool:
    """Do one file, so that other background work gets its turn. Says whether more are waiting."""
    if prediction := _lease():
        result = _attempt(prediction)
        _waiting().filter(pk=prediction.pk).update(**result)
    return _unleased().exists()


def has_stalled() -> bool:
    """Whether files wait and no worker has one, as when a task was lost or its worker died."""
    return _unleased().exists() and not _waiting().filter(leased_until__gte=timezone.now()).exists()


def _waiting() -> QuerySet[Prediction]:
    return Prediction.objects.filter(state=Prediction.State.WAITING)


def _unleased() -> QuerySet[Prediction]:
    return _waiting().filter(Q(leased_until=None) | Q(leased_until__lt=timezone.now()))


def _rows(run: Run, model: TrainedModel) -> QuerySet[Prediction]:
    return Prediction.objects.filter(file__run=run, model=model)


def _clip(prediction: Prediction) -> Clip:
    clip = Preview.model_validate(prediction.file.preview).clip
    assert clip is not None
    return clip


def _lease() -> Prediction | None:
    prediction = _unleased().select_related("file__run", "model").order_by("-wanted_at", "file__path").first()
    lease = {"leased_until": timezone.now() + LEASE, "attempts": F("attempts") + 1}
    return prediction if prediction and _unleased().filter(pk=prediction.pk).update(**lease) else None


def _attempt(prediction: Prediction) -> dict[str, object]:
    from fleet.review.inference import predict  # ONNX Runtime takes a while to load.

    # A file or a model that kills its worker would otherwise come round for ever.
    if prediction.attempts >= MAX_ATTEMPTS:
        problem = f"Running the model failed {MAX_ATTEMPTS} times. The log of the background worker says why."
        return {"state": Prediction.State.FAILED, "problem": problem}
    try:
        offsets_ms, outputs = predict(prediction.file.run, prediction.model, _clip(prediction))
    except FleetloopError as error:
        return {"state": Prediction.State.FAILED, "problem": str(error)}
    return {"state": Prediction.State.DONE, "offsets_ms": offsets_ms, "outputs": outputs}
