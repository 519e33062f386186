"""Downloads in which people and vehicles are blurred. Each refuses before its first byte if a layer is missing."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from uuid import uuid4

from fleet.analysis.models import Analysis
from fleet.analysis.selectors import OBJECTS, finished, layer_of, video_of
from fleet.review.stored import EARLIEST_NS, LATEST_NS, StoredRun
from fleet.runs.models import Run, RunFile
from pipelines.analysers.objects.blurring import blurred_pictures
from pipelines.analysers.objects.classes import CAR, PEDESTRIAN, PRIVATE, classes_in
from pipelines.layers.files import Layer
from pipelines.layers.video import Video
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import DBC_TRACK, SIGNALS_TRACK, SealedFile, camera_track
from vehiclelogger.runs.messages import EncodedPicture
from vehiclelogger.runs.reader import Run as Recording
from vehiclelogger.runs.records import to_records
from vehiclelogger.runs.segment import SegmentWriter
from vehiclelogger.runs.timing import Timing


def analyses_to_blur(run: Run, files: Iterable[RunFile]) -> list[Analysis]:
    """The analysis of each of these video files, if all have one that knows people and vehicles."""
    known = {each.file_id: each for each in finished(OBJECTS).filter(file__run=run)}
    files = list(files)
    if missing := sum(file.pk not in known for file in files):
        raise FleetloopError(
            f"Nothing was sent: {missing} of the {len(files)} video files cannot be blurred, as their objects are not "
            "known. Analyse the run for objects, and wait until that is done."
        )
    analyses = [known[file.pk] for file in files]
    for analysis in {each.key: each for each in analyses}.values():
        _private_layer(analysis)
    return analyses


def private_pictures(run: Run, camera: str, start_ns: int, end_ns: int) -> Iterator[EncodedPicture]:
    stored = StoredRun(run)
    near = {file.path: place for place, file in enumerate(stored.files({camera_track(camera)}, start_ns, end_ns))}
    files = sorted((file for file in run.files.filter(playable=True) if file.path in near), key=lambda f: near[f.path])
    for analysis in analyses_to_blur(run, files):
        yield from blurred_pictures(video_of(stored, analysis.file), _private_layer(analysis), start_ns, end_ns)


class PrivateCopy:
    """A run with blurred video. Its files differ, so it has an id of its own; it is still the same drive."""

    def __init__(self, run: Run) -> None:
        self._stored = StoredRun(run)
        self._analyses = analyses_to_blur(run, run.files.filter(playable=True))
        self.unchanged = [file for file in self._stored.all if file.track in (SIGNALS_TRACK, DBC_TRACK)]
        self._sealed: list[SealedFile] = []

    def videos(self) -> Iterator[tuple[SealedFile, Path]]:
        # With no timing or calibration the reader leaves the arrivals as they are, and so they are written again.
        as_recorded = self._stored.header.model_copy(update={"timing": Timing(origin_ns=0), "calibration": None})
        sealed = {file.path: file for file in self._stored.all}
        for analysis in self._analyses:
            with self._stored.reading([file := sealed[analysis.file.path]]) as recording:
                video = Video.read(Recording(as_recorded, recording.locate), file)
            with tempfile.TemporaryDirectory(prefix="fleetloop-private-") as scratch:
                writer = SegmentWriter(path := Path(scratch, "video"), compress=False)
                try:
                    for picture in blurred_pictures(video, _private_layer(analysis), EARLIEST_NS, LATEST_NS):
                        writer.add(to_records(picture))
                    self._sealed.append(writer.seal(file.path))
                finally:
                    writer.abandon()
                yield self._sealed[-1], path

    def header(self) -> RunHeader:
        """Once the videos have been taken."""
        header, files = self._stored.header, (*self.unchanged, *self._sealed)
        manifest = header.manifest.model_copy(update={"id": uuid4(), "files": files, "withheld": ()})
        return header.model_copy(update={"manifest": manifest})


def _private_layer(analysis: Analysis) -> Layer:
    layer = layer_of(analysis)
    looked_for = classes_in(str(layer.origin.settings["classes"]))
    if not (looked_for >= PRIVATE and layer.rows and {PEDESTRIAN, CAR} <= layer.rows[0].numbers.keys()):
        raise FleetloopError(
            "Nothing was sent: the run's objects were found with a model or classes that leave out people or vehicles. "
            "An admin can put the defaults back. Then analyse the run again."
        )
    return layer
