"""Reading analyses and their layers."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from django.db.models import Count, Q, QuerySet
from pydantic import BaseModel, Field

from fleet.analysis.installed import analyser_names, configured, configured_for
from fleet.analysis.models import AnalyserChoice, Analysis, LabelledFrame
from fleet.review.stored import StoredRun
from fleet.runs import objects
from fleet.runs.models import Run, RunFile
from pipelines.layers.video import Video, signal_files
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.manifest import camera_track

if TYPE_CHECKING:
    from pipelines.layers.files import Layer

OBJECTS = "objects"
LAYER_TYPE = "application/vnd.apache.parquet"


class Span(BaseModel):
    file_id: int
    camera: str
    start_s: float
    end_s: float


class Progress(BaseModel):
    """Of one analyser on one run, in video files."""

    analyser: str
    videos: int = 0
    done: list[int] = Field([], description="The ids of the files that have a layer.")
    spans: list[Span] = Field([], description="What each of them shows.")
    has_boxes: bool = False
    outdated: int = Field(0, description="Of those, how many are from another version or other settings.")
    waiting: int = 0
    problems: list[str] = []


class Installed(BaseModel):
    name: str
    about: str = ""
    version: int | None = None
    settings: dict[str, str | int | float] = {}
    automatic: bool
    problem: str = Field(description="Why it is unavailable; empty unless it has failed to load or to start.")
    files: dict[str, int] = Field(description="How many video files are waiting, done and failed.")


def installed() -> list[Installed]:
    choices = AnalyserChoice.objects.in_bulk()
    counts = list(Analysis.objects.values_list("analyser", "state").annotate(Count("pk")))
    found = []
    for name in analyser_names():
        choice = choices.get(name, AnalyserChoice())
        files = dict.fromkeys(Analysis.State.values, 0) | {state: n for each, state, n in counts if each == name}
        entry = Installed(name=name, automatic=choice.automatic, problem=choice.problem, files=files)
        try:
            chosen = configured(name)
        except FleetloopError as error:
            entry.problem = str(error)
        else:
            entry.about, entry.version = chosen.analyser.about, chosen.analyser.version
            entry.settings = dict(chosen.settings)
        found.append(entry)
    return found


def progress_of(run: Run, name: str) -> Progress:
    try:
        chosen = configured_for(run, name)
    except FleetloopError as error:
        return Progress(analyser=name, problems=[str(error)])
    header, done = run.header, list(finished(name).filter(file__run=run).defer("numbers"))
    rows = list(Analysis.objects.filter(file__run=run, analyser=name).values_list("state", "problem"))
    current = chosen.key(header)
    return Progress(
        analyser=name,
        videos=videos_of(run, chosen.analyser.cameras(header)).count(),
        done=[each.file_id for each in done],
        spans=[
            Span(
                file_id=each.file_id,
                camera=each.clip.camera,
                start_s=each.clip.start_s(header),
                end_s=each.end_s(header),
            )
            for each in done
        ],
        has_boxes=any(each.seams for each in done),
        outdated=sum(each.key != current for each in done),
        waiting=sum(state == Analysis.State.WAITING for state, _ in rows),
        problems=sorted({problem for _, problem in rows if problem}),
    )


def videos_of(run: Run, cameras: Iterable[str]) -> QuerySet[RunFile]:
    paths = Q(pk=None)
    for camera in cameras:
        paths |= Q(path__contains=f"/{camera_track(camera)}.")
    return run.files.filter(paths, playable=True)


def finished(name: str) -> QuerySet[Analysis]:
    """Those that have a layer, each run's in order. Filter by `file__run`."""
    done = Analysis.objects.filter(analyser=name, state=Analysis.State.DONE)
    return done.select_related("file").order_by("file__path")


def layer_key(analysis: Analysis) -> str:
    """Among the run's previews, where erasing finds it."""
    from pipelines.layers.files import layer_path  # Arrow takes a while to load.

    return f"previews/{analysis.file.run_id}/{layer_path(analysis.analyser, analysis.key, analysis.file.sha256)}"


def layer_of(analysis: Analysis) -> "Layer":
    from pipelines.layers.files import Layer

    with objects.unless_gone():
        return Layer.from_bytes(objects.get(layer_key(analysis)))
    # So that asking again makes it anew.
    Analysis.objects.filter(pk=analysis.pk).delete()
    raise FleetloopError(f"The store has lost the layer {analysis}. Analyse the run again.")


def video_of(stored: StoredRun, video: RunFile, signals: tuple[str, ...] = ()) -> Video:
    file = next(file for file in stored.header.manifest.files if file.path == video.path)
    with stored.reading([file, *(signal_files(stored.header, file) if signals else ())]) as recording:
        return Video.read(recording, file, signals)


def labelled_frames(run: Run) -> QuerySet[LabelledFrame]:
    return LabelledFrame.objects.filter(file__run=run).order_by("file__path", "frame")
