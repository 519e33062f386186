from uuid import UUID

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.gzip import gzip_page
from ninja import Field, Router, Schema
from ninja.decorators import decorate_view
from pydantic_core import to_json

from fleet.accounts.access import Needs, PersonRequest
from fleet.accounts.models import Role
from fleet.analysis import selectors, services
from fleet.analysis.installed import analyser_names
from fleet.analysis.models import Analysis
from fleet.analysis.tracks import numberings
from fleet.review.api.parameters import visible_run
from fleet.runs import objects
from fleet.runs.models import Run
from fleet.texts import Words
from vehiclelogger.units import NS_PER_MS, NS_PER_S

router = Router()
DRIVER, REVIEWER = Needs(Role.DRIVER), Needs(Role.REVIEWER)
_LAYER = "runs/{uuid:run_id}/analyses/{analyser}/{int:file_id}"


class AnalyserSettings(Schema):
    automatic: bool = Field(description="Analyse every run, those already here included.")
    settings: dict[str, str | float] = Field({}, description="One that is left out goes back to its default.")


class LayerBox(Schema):
    label: str
    edges: list[float] = Field(description="Left, top, right and bottom.")
    score: float
    track: int = Field(description="The same for one object throughout the run, once all of it is analysed; 0 is none.")
    doubtful: bool = Field(description="Blurred to be safe, but not drawn, counted or exported.")


class LayerRow(Schema):
    frame: int
    carried: bool = Field(description="The model did not see this frame: the row comes from its neighbours.")
    boxes: list[LayerBox]
    numbers: dict[str, float | None]


class LayerRows(Schema):
    labelled_by: str
    version: int
    settings: dict[str, str | float]
    camera: str
    start_s: float
    end_s: float = Field(description="When the file's last frame was taken.")
    offsets_ms: list[float] = Field(description="Of each row, from the start. A row holds until the next.")
    rows: list[LayerRow]


def _analysis(run: Run, analyser: str, file_id: int) -> Analysis:
    if analyser not in analyser_names():
        raise Http404
    return get_object_or_404(selectors.finished(analyser), file__run=run, file_id=file_id)


@router.get("analysers", auth=REVIEWER, response=list[selectors.Installed])
def list_analysers(request: PersonRequest) -> list[selectors.Installed]:
    """Each analyser with its settings, its queue, and why it is unavailable if it is."""
    return selectors.installed()


@router.put("analysers/{analyser}", auth=Needs(Role.ADMIN), response={204: None})
def set_analyser(request: PersonRequest, analyser: Words, body: AnalyserSettings) -> None:
    """Choose its settings, and whether it runs on every run or on request alone."""
    services.set_analyser(name=analyser, automatic=body.automatic, settings=body.settings, by=request.user)


@router.get("runs/{uuid:run_id}/analyses", auth=DRIVER, response=list[selectors.Progress])
def list_analyses(request: PersonRequest, run_id: UUID) -> list[selectors.Progress]:
    """How far each analyser has got with the run."""
    run = visible_run(request, run_id)
    return [selectors.progress_of(run, name) for name in analyser_names()]


@router.post("runs/{uuid:run_id}/analyses/{analyser}", auth=REVIEWER, response=selectors.Progress)
def analyse_run(request: PersonRequest, run_id: UUID, analyser: Words) -> selectors.Progress:
    """Put the video that is not done, has failed or is out of date at the front of the queue."""
    services.analyse_run(run=(run := visible_run(request, run_id)), name=analyser, by=request.user)
    return selectors.progress_of(run, analyser)


@router.get(_LAYER, auth=DRIVER, response=LayerRows)
@decorate_view(gzip_page)
def get_layer(request: PersonRequest, run_id: UUID, analyser: str, file_id: int) -> HttpResponse:
    """The boxes and numbers of one video file that is done."""
    analysis = _analysis(run := visible_run(request, run_id), analyser, file_id)
    layer, numbering = selectors.layer_of(analysis), numberings(run, analyser)[file_id]
    time_ns = analysis.frame_times_ns(run.header)
    rows = [
        {
            "frame": row.frame,
            "carried": row.carried,
            "numbers": row.numbers,
            "boxes": [
                {"label": box.label, "edges": [round(edge, 1) for edge in box.edges]}
                | {"score": round(box.score, 3), "track": box.track, "doubtful": box.doubtful}
                for box in map(numbering, row.boxes)
            ],
        }
        for row in layer.rows
    ]
    times = {"start_s": time_ns[0] / NS_PER_S, "end_s": time_ns[-1] / NS_PER_S}
    offsets_ms = ((time_ns[[row.frame for row in layer.rows]] - time_ns[0]) / NS_PER_MS).round(2).tolist()
    origin = layer.origin.model_dump(include={"labelled_by", "version", "settings"})
    # Tens of thousands of boxes: pydantic writes them many times faster than Ninja's resolvers would.
    answer = to_json(
        origin | times | {"camera": analysis.clip.camera, "offsets_ms": offsets_ms, "rows": rows}, inf_nan_mode="null"
    )
    return HttpResponse(answer, content_type="application/json")


@router.get(f"{_LAYER}/parquet", auth=DRIVER, response={200: None})
def download_layer(request: PersonRequest, run_id: UUID, analyser: str, file_id: int) -> HttpResponse:
    """The layer's own file, with its vectors and images."""
    key = selectors.layer_key(_analysis(visible_run(request, run_id), analyser, file_id))
    with objects.unless_gone():
        return HttpResponse(objects.get(key), content_type=selectors.LAYER_TYPE)
    raise Http404
