"""A run's frames and boxes out to labelling tools, their labels in, and how well the objects layer matches those."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import PureWindowsPath

import cv2
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.template.defaultfilters import pluralize

from fleet.accounts import audit
from fleet.accounts.access import require
from fleet.accounts.models import Role, User
from fleet.analysis.choices import ExportChoices
from fleet.analysis.models import Analysis, LabelledFrame, frame_times_ns
from fleet.analysis.private import analyses_to_blur
from fleet.analysis.selectors import OBJECTS, finished, labelled_frames, layer_of, video_of, videos_of
from fleet.analysis.tracks import Numbering, numberings
from fleet.review.stored import StoredRun
from fleet.runs.filework import clip_of
from fleet.runs.models import Run, RunFile
from pipelines.analysers.objects.blurring import blurred
from pipelines.analysers.objects.classes import DEFAULT_CLASSES, VEHICLE
from pipelines.labels import Label, LabelSet, Picture
from pipelines.labels.archives import Files, files_in, read_labels, write_zip
from pipelines.labels.figures import Scores
from pipelines.labels.scoring import score
from pipelines.layers.files import Layer
from pipelines.layers.rows import Box
from pipelines.layers.video import is_due
from vehiclelogger.errors import FleetloopError

# Tools put their own ids before a picture's name, or after it.
_FRAME_NAME = re.compile(r"_([0-9a-f]{12})_([0-9]{5,7})(?![0-9])")
_ABOUT = {"model": "Model-labelled by Fleetloop", "imported": "Labels imported into Fleetloop", "none": "Not labelled"}

Frames = Mapping[int, tuple[Label, ...]]


@dataclass(frozen=True)
class Imported:
    frames: int
    boxes: int
    skipped: int

    def __str__(self) -> str:
        others = f" Pictures that are not of this run were left out: {self.skipped}." if self.skipped else ""
        frames, boxes = f"frame{pluralize(self.frames)}", f"box{pluralize(self.boxes, 'es')}"
        return f"Imported the labels of {self.frames} {frames}: {self.boxes} {boxes}.{others}"


def export_labels(run: Run, choices: ExportChoices) -> Iterator[bytes]:
    """A zip of pictures and their boxes."""
    header = run.header
    files = [
        file
        for file in videos_of(run, [choices.camera] if choices.camera else header.manifest.cameras)
        if any(map(choices.covers, frame_times_ns(file, header).tolist()))
    ]
    if choices.boxes == "imported":
        labelled = set(labelled_frames(run).values_list("file", flat=True))
        files = [file for file in files if file.pk in labelled]
    if not files:
        lacking = "labelled frame" if choices.boxes == "imported" else "video"
        raise FleetloopError(f"The run has no {lacking} for that camera and time. Choose others.")
    analyses = {each.file_id: each for each in finished(OBJECTS).filter(file__run=run)}
    if choices.blur:
        analyses_to_blur(run, files)
    if choices.boxes == "model" and any(file.pk not in analyses for file in files):
        raise FleetloopError("The objects in this video are not known yet. Analyse the run, or export with no boxes.")
    classes = [] if choices.boxes == "imported" else [name for name in DEFAULT_CLASSES if name != VEHICLE]
    return write_zip(_pictures(run, files, analyses, choices), classes, choices.format, _ABOUT[choices.boxes])


def _pictures(
    run: Run, files: list[RunFile], analyses: Mapping[int, Analysis], choices: ExportChoices
) -> Iterator[tuple[Picture, bytes]]:
    stored, numbering = StoredRun(run), numberings(run, OBJECTS)
    last_ns: dict[str, int] = {}
    for file in files:
        layer = layer_of(analyses[file.pk]) if choices.blur or choices.boxes == "model" else None
        offered: Frames | None = None
        if choices.boxes == "imported":
            offered = {each.frame: _labels(each) for each in labelled_frames(run).filter(file=file)}
        elif choices.boxes == "model" and layer:
            seen = (row for row in layer.rows if not row.carried)
            offered = {row.frame: _as_labels(row.sure_boxes, numbering[file.pk]) for row in seen}
        video = video_of(stored, file)
        for frame in video.every_frame():
            due = video.camera not in last_ns or is_due(abs(frame.time_ns - last_ns[video.camera]), 1 / choices.every_s)
            wanted = choices.covers(frame.time_ns) and (due or choices.boxes == "imported")
            if wanted and (offered is None or frame.index in offered):
                last_ns[video.camera] = frame.time_ns
                pixels = blurred(frame, layer) if choices.blur and layer else frame.pixels
                name = f"{video.camera}_{video.file.segment:05d}_{file.sha256[:12]}_{frame.index:05d}.jpg"
                picture = Picture(name, pixels.shape[1], pixels.shape[0], offered[frame.index] if offered else ())
                yield picture, cv2.imencode(".jpg", pixels[..., ::-1])[1].tobytes()


def import_upload(*, run: Run, upload: UploadedFile, by: User) -> Imported:
    return import_labels(run=run, files=files_in(upload.open(), upload.name or ""), by=by)


def import_labels(*, run: Run, files: Files, by: User | None) -> Imported:
    """Each frame's labels replace those that it had."""
    require(by, Role.REVIEWER)
    pictures, cameras = read_labels(files).pictures, run.header.manifest.cameras
    videos = {file.sha256[:12]: (file, clip_of(file)) for file in run.files.filter(playable=True)}
    frames: dict[tuple[int, int], LabelledFrame] = {}
    for picture in pictures:
        for sha, digits in _FRAME_NAME.findall(PureWindowsPath(picture.name).name.lower()):
            if sha in videos and (index := int(digits)) <= len(videos[sha][1].intervals_us):
                file, size = videos[sha][0], cameras[videos[sha][1].camera]
                if (file.pk, index) in frames:
                    raise FleetloopError(f"{picture.name[:200]!r} is labelled twice. Export one set of labels alone.")
                boxes = [asdict(label) for label in _at_size(picture, size.width, size.height)]
                frames[file.pk, index] = LabelledFrame(file=file, frame=index, boxes=boxes)
    if not frames:
        raise FleetloopError(
            f"None of the {len(pictures)} pictures is a frame of this run. Label those that its export gives, and keep "
            "their names."
        )
    with transaction.atomic():
        LabelledFrame.objects.bulk_create(
            frames.values(), 500, update_conflicts=True, update_fields=["boxes"], unique_fields=["file", "frame"]
        )
        audit.record(by, "imported labels of", run, detail=f"{len(frames)} frames")
    return Imported(len(frames), sum(len(frame.boxes) for frame in frames.values()), len(pictures) - len(frames))


@transaction.atomic
def remove_labels(*, run: Run, by: User | None) -> None:
    require(by, Role.REVIEWER)
    if count := LabelledFrame.objects.filter(file__run=run).delete()[0]:
        audit.record(by, "removed the labels of", run, detail=f"{count} frames")


def score_objects(run: Run) -> Scores:
    """On every labelled frame, whether the detector saw it or its boxes were carried there."""
    by_file: defaultdict[int, list[LabelledFrame]] = defaultdict(list)
    for frame in labelled_frames(run):
        by_file[frame.file_id].append(frame)
    if not by_file:
        raise FleetloopError("The run has no labels. Export its frames, label them, and import the result.")
    analyses = {each.file_id: each for each in finished(OBJECTS).filter(file__run=run)}
    if not by_file.keys() <= analyses.keys():
        raise FleetloopError("The objects in the labelled video are not known yet. Analyse the run for objects.")
    truth, found, known, numbering = [], [], set[str](), numberings(run, OBJECTS)
    for file_id, frames in by_file.items():
        layer = layer_of(analyses[file_id])
        known.update(analyses[file_id].numbers)
        for frame in frames:
            truth.append(Picture(str(frame.pk), 0, 0, _labels(frame)))
            found.append(Picture(str(frame.pk), 0, 0, _as_labels(_boxes_at(layer, frame.frame), numbering[file_id])))
    # A class that was found and never labelled has no mAP, but its boxes count against the precision.
    classes = {label.label for picture in (*truth, *found) for label in picture.labels}
    return score(LabelSet(tuple(truth), tuple(classes or known)), LabelSet(tuple(found), tuple(known)))


def _boxes_at(layer: Layer, frame: int) -> tuple[Box, ...]:
    return row.sure_boxes if (row := layer.row_at(frame)) else ()


def _labels(frame: LabelledFrame) -> tuple[Label, ...]:
    return tuple(Label(**box) for box in frame.boxes)


def _as_labels(boxes: tuple[Box, ...], numbering: Numbering) -> tuple[Label, ...]:
    return tuple(
        Label(box.label, left, top, right, bottom, round(box.score, 3), box.track)
        for box in map(numbering, boxes)
        for left, top, right, bottom in [[round(edge, 1) for edge in box.edges]]
    )


def _at_size(picture: Picture, width: int, height: int) -> Iterator[Label]:
    """Some tools resize what they are given."""
    across, down = width / (picture.width or width), height / (picture.height or height)
    for each in picture.labels:
        yield replace(
            each, left=each.left * across, top=each.top * down, right=each.right * across, bottom=each.bottom * down
        )
