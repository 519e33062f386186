from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.gzip import gzip_page
from ninja import Field, Router, Schema
from ninja.decorators import decorate_view
from ninja.pagination import paginate

from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import Role
from fleet.review import predictions
from fleet.review.api.parameters import Seconds, nanoseconds, visible_run
from fleet.review.models import Prediction
from fleet.runs.models import Run
from fleet.training.models import TrainedModel

router = Router()
REVIEWER = Needs(Role.REVIEWER)
_MODEL = "runs/{uuid:run_id}/models/{int:model_id}"


class OverlayModel(Schema):
    id: int
    dataset: str = Field(alias="dataset.name")
    in_service: bool


class PredictionRequest(Schema):
    at_s: Seconds = Field(0, description="The video from here on is done first.")
    retry: bool = Field(False, description="Try the files again that have failed.")


def _run_and_model(request: PersonRequest, run_id: UUID, model_id: int) -> tuple[Run, TrainedModel]:
    run = visible_run(request, run_id)
    return run, get_object_or_404(predictions.models_for(run), pk=model_id)


@router.get("runs/{uuid:run_id}/models", auth=REVIEWER, response=list[OverlayModel])
@paginate
def list_overlay_models(request: PersonRequest, run_id: UUID) -> QuerySet[TrainedModel]:
    """The models of the run's rig, newest first."""
    return predictions.models_for(visible_run(request, run_id))


@router.post(f"{_MODEL}/predictions", auth=REVIEWER, response=predictions.Progress)
def predict(request: PersonRequest, run_id: UUID, model_id: int, wanted: PredictionRequest) -> predictions.Progress:
    """Have the model run over the run's video, unless it has. Repeat the request until nothing is waiting."""
    run, model = _run_and_model(request, run_id, model_id)
    predictions.want_predictions(run=run, model=model, at_s=wanted.at_s, retry=wanted.retry, by=request.user)
    return predictions.progress_of(run, model)


@router.get(f"{_MODEL}/predictions/{{int:file_id}}", auth=REVIEWER, response=predictions.Outputs)
@decorate_view(gzip_page)
def get_prediction(request: PersonRequest, run_id: UUID, model_id: int, file_id: int) -> predictions.Outputs:
    """The model's outputs for each frame of one video that is done."""
    run, model = _run_and_model(request, run_id, model_id)
    done = Prediction.objects.filter(file__run=run, model=model, state=Prediction.State.DONE)
    return predictions.outputs_of(get_object_or_404(done.select_related("file__run"), file_id=file_id))


@router.get(f"{_MODEL}/attention", auth=REVIEWER, response={200: None})
def get_attention(request: PersonRequest, run_id: UUID, model_id: int, at_s: Seconds) -> HttpResponse:
    """Grad-CAM of the frame at that time, as a PNG of its size that is clear where the model does not look."""
    from fleet.review.inference import attention_png  # ONNX Runtime takes a while to load.

    run, model = _run_and_model(request, run_id, model_id)
    png = attention_png(run, model, nanoseconds(at_s))
    return HttpResponse(png, content_type="image/png", headers={"Cache-Control": "private, max-age=600"})
