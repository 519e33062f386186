"""Running a model over a run, a video file at a time, on the background worker."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import BaseModel, Field

from fleet.accounts.access import require
from fleet.accounts.models import Role, User
from fleet.review.models import Prediction
from fleet.runs.filework import MAX_ATTEMPTS, WorkQueue, clip_of
from fleet.runs.models import Run
from fleet.training.models import TrainedModel
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.manifest import SEGMENT_NS, camera_track
from vehiclelogger.units import NS_PER_S

QUEUE = WorkQueue(Prediction.objects.select_related("file__run", "model"))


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
    start_s = clip_of(prediction.file).start_s(prediction.file.run.header)
    return Outputs(start_s=start_s, offsets_ms=prediction.offsets_ms, outputs=prediction.outputs)


def predict_next() -> bool:
    """Do one file, so that other background work gets its turn. Says whether more are waiting."""
    if prediction := QUEUE.lease():
        QUEUE.update(prediction, **_attempt(prediction))
    return QUEUE.unleased().exists()


def _rows(run: Run, model: TrainedModel) -> QuerySet[Prediction]:
    return Prediction.objects.filter(file__run=run, model=model)


def _attempt(prediction: Prediction) -> dict[str, object]:
    from fleet.review.inference import predict  # ONNX Runtime takes a while to load.

    if prediction.is_hopeless:
        problem = f"Running the model failed {MAX_ATTEMPTS} times. The log of the background worker says why."
        return {"state": Prediction.State.FAILED, "problem": problem}
    try:
        offsets_ms, outputs = predict(prediction.file.run, prediction.model, clip_of(prediction.file))
    except FleetloopError as error:
        return {"state": Prediction.State.FAILED, "problem": str(error)}
    return {"state": Prediction.State.DONE, "offsets_ms": offsets_ms, "outputs": outputs}
