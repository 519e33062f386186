"""Copies some seconds of a run into a run of their own. No picture is decoded."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from uuid import UUID

from vehiclelogger.canbus import packing
from vehiclelogger.files import make_folder, sync, write_atomically
from vehiclelogger.runs import records
from vehiclelogger.runs.h264 import is_keyframe
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import DBC_TRACK, SIGNALS_TRACK, Capture, Manifest, SealedFile, camera_track
from vehiclelogger.runs.messages import Record
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.segment import SegmentWriter, read_segment
from vehiclelogger.units import NS_PER_MS

# A picture arrives later than the signals of its moment, and the first one needs its labels too.
_SIGNALS_LEAD_NS = 250 * NS_PER_MS


def copy_files(source: Run, start_ns: int, end_ns: int, folder: Path) -> list[SealedFile]:
    """Write the files of a clip of this run time. There are none if the car has no video of it that may leave.

    Withheld files are not among a run's files, so nothing comes from a privacy zone.
    """
    start_ns, end_ns = source.timing.origin_ns + start_ns, source.timing.origin_ns + end_ns
    video = [
        _write(pictures, file, folder)
        for camera in source.manifest.cameras
        for file in _overlapping(source, camera_track(camera), start_ns, end_ns)
        if (pictures := _from_keyframe(source.locate(file), start_ns, end_ns))
    ]
    if not video:
        return []
    start_ns = min(file.start_ns for file in video) - _SIGNALS_LEAD_NS
    signals = [
        _write(chosen, file, folder)
        for file in _overlapping(source, SIGNALS_TRACK, start_ns, end_ns)
        if (chosen := list(_between(source.locate(file), start_ns, end_ns)))
    ]
    dbcs = [file for file in source.manifest.files if file.track == DBC_TRACK]
    for file in dbcs:
        write_atomically(folder / file.path, source.locate(file).read_bytes())
    return [*dbcs, *signals, *video]


def clip_header(source: RunHeader, clip_id: UUID, rule: str, files: Sequence[SealedFile]) -> RunHeader:
    """What its source says of the whole drive, such as how each model did, stays with the source."""
    whole = source.manifest
    start_ns, end_ns = min(file.start_ns for file in files if file.streams), max(file.end_ns for file in files)
    own = {
        "id": clip_id,
        "name": rule,
        "state": "closed",
        "capture": Capture(rule=rule, source=whole.id),
        "models": (),
        "files": tuple(files),
        "withheld": (),
        "marks_ns": tuple(mark_ns for mark_ns in whole.marks_ns if start_ns <= mark_ns <= end_ns),
    }
    return source.model_copy(update={"manifest": Manifest.model_validate(dict(whole) | own)})


def _overlapping(source: Run, track: str, start_ns: int, end_ns: int) -> list[SealedFile]:
    return [file for file in source.files(track) if file.start_ns < end_ns and file.end_ns >= start_ns]


def _from_keyframe(path: Path, start_ns: int, end_ns: int) -> list[Record]:
    pictures: list[Record] = []
    for record in read_segment(path):
        if record.time_ns >= end_ns:
            break
        if record.time_ns <= start_ns and is_keyframe(records.to_picture(record).data):
            pictures.clear()
        pictures.append(record)
    return pictures


def _between(path: Path, start_ns: int, end_ns: int) -> Iterator[Record]:
    for record in read_segment(path):
        _, first_ns, last_ns = records.extent(record)
        if start_ns <= first_ns and last_ns < end_ns:
            yield record
        elif first_ns < end_ns and last_ns >= start_ns:  # Only a batch of CAN frames can lie across an edge.
            frames = packing.unpack(record.data, record.clock)
            yield from records.to_records(frames[(frames.time_ns >= start_ns) & (frames.time_ns < end_ns)])


def _write(chosen: Sequence[Record], original: SealedFile, folder: Path) -> SealedFile:
    path = folder / original.path
    make_folder(path.parent)
    writer = SegmentWriter(path, compress=original.track == SIGNALS_TRACK)
    try:
        writer.add(chosen)
        sealed = writer.seal(original.path)
    finally:
        writer.abandon()
    sync(path.parent)
    return sealed
