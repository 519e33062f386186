"""What the page draws at once, from the previews in the database. Times are seconds of run time."""

from collections import defaultdict
from collections.abc import Iterator

from django.urls import reverse
from pydantic import BaseModel, Field

from fleet.runs import objects
from fleet.runs.models import Run
from fleet.runs.previews import Preview
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import SIGNALS_TRACK
from vehiclelogger.runs.messages import EVENT_STREAM
from vehiclelogger.units import NS_PER_S


class Piece(BaseModel):
    """The rows that a stream has in one file."""

    file_id: int
    start_s: float
    offsets_ms: list[int] | list[float]
    columns: list[list[float]] | list[list[str]] = Field(description="One; or latitude and longitude for `gps`.")


class SignalsFile(BaseModel):
    id: int
    start_s: float
    end_s: float


class Timeline(BaseModel):
    start_s: float
    end_s: float
    steering_unit: str
    files: list[SignalsFile]
    overview: dict[str, list[Piece]] = Field(description="The track, and the driving signals' extremes of each second.")


class Video(BaseModel):
    file_id: int
    url: str = Field(description="Redirects to the MP4 in the store.")
    start_s: float = Field(description="The run time of its first frame.")
    intervals_us: list[int] = Field(description="From each frame to the next.")


class Camera(BaseModel):
    name: str
    width: int
    height: int
    videos: list[Video]


class Footage(BaseModel):
    url_lifetime_s: int = Field(description="How long the address lasts to which a video's URL redirects.")
    cameras: list[Camera] = Field(description="The one that looks ahead comes first.")


def timeline_of(run: Run) -> Timeline:
    header = run.header
    sealed, origin_ns = {file.path: file for file in header.manifest.files}, header.timing.origin_ns
    files: list[SignalsFile] = []
    overview: defaultdict[str, list[Piece]] = defaultdict(list)
    for file_id, path, preview in signal_previews(run):
        start_s, end_s = ((time_ns - origin_ns) / NS_PER_S for time_ns in (sealed[path].start_ns, sealed[path].end_ns))
        files.append(SignalsFile(id=file_id, start_s=start_s, end_s=end_s))
        for trace in preview.traces:
            if trace.stream != EVENT_STREAM:
                first_s = trace.anchor.run_time_s(header.timing)
                piece = Piece(file_id=file_id, start_s=first_s, offsets_ms=trace.offsets_ms, columns=trace.columns)
                overview[trace.stream].append(piece)
    return Timeline(
        start_s=header.start_ns / NS_PER_S,
        end_s=header.duration_ns / NS_PER_S,
        steering_unit=header.manifest.vehicle.steering_unit,
        files=sorted(files, key=lambda file: file.start_s),
        overview=overview,
    )


def signal_previews(run: Run) -> Iterator[tuple[int, str, Preview]]:
    """The id, path and preview of each file of signals that has been read."""
    files = run.files.filter(path__contains=f"/{SIGNALS_TRACK}.", preview__isnull=False)
    for file_id, path, preview in files.values_list("pk", "path", "preview"):
        yield file_id, path, Preview.model_validate(preview)


def footage_of(run: Run, start_s: float | None = None, end_s: float | None = None) -> Footage:
    """Every camera, with those of its videos that reach into the range."""
    header = run.header
    videos: defaultdict[str, list[Video]] = defaultdict(list)
    for file_id, preview in run.files.filter(playable=True).values_list("pk", "preview"):
        if clip := Preview.model_validate(preview).clip:
            first_s = clip.start_s(header)
            if (end_s is None or first_s <= end_s) and (start_s is None or first_s + clip.span_s >= start_s - 1):
                url = reverse("api:video", args=[run.id, file_id])
                videos[clip.camera].append(
                    Video(file_id=file_id, url=url, start_s=first_s, intervals_us=clip.intervals_us)
                )
    cameras = [_camera(header, name, videos[name]) for name in header.manifest.cameras]
    cameras.sort(key=lambda camera: camera.name != header.manifest.forward_camera)
    return Footage(url_lifetime_s=objects.MEDIA_URL_LIFETIME_S, cameras=cameras)


def _camera(header: RunHeader, name: str, videos: list[Video]) -> Camera:
    size = header.manifest.cameras[name]
    return Camera(name=name, width=size.width, height=size.height, videos=sorted(videos, key=lambda each: each.start_s))
