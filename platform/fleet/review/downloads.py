"""A run, its video or a stream as a file. Each is made as it is sent, so memory and disk hold one segment at most."""

import io
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from fleet.review.stored import StoredRun
from fleet.storage import s3, store
from vehiclelogger.errors import FleetloopError
from vehiclelogger.outlet import Outlet
from vehiclelogger.runs.manifest import SIGNALS_TRACK, SealedFile, camera_track
from vehiclelogger.runs.messages import CAMERA_PREFIX, EncodedPicture
from vehiclelogger.runs.video import stream_mp4

if TYPE_CHECKING:
    from botocore.response import StreamingBody

    from fleet.analysis.private import PrivateCopy

_CHUNK_BYTES = 2**20


def as_zip(stored: StoredRun, folder: str, private: "PrivateCopy | None" = None) -> Iterator[bytes]:
    """The run's folder with the files that have arrived, or else its private copy. They are compressed already."""
    outlet = Outlet()
    with zipfile.ZipFile(outlet, "w") as archive:
        for file, body in _bodies(stored, private):
            entry = zipfile.ZipInfo(f"{folder}/{file.path}")
            entry.file_size, entry.external_attr = file.size, 0o644 << 16
            with closing(body), archive.open(entry, "w") as member:
                while chunk := body.read(_CHUNK_BYTES):
                    member.write(chunk)
                    yield from outlet.drain()
        with tempfile.TemporaryDirectory(prefix="fleetloop-review-") as scratch:
            (private.header() if private else stored.header).save(Path(scratch))
            for document in sorted(Path(scratch).iterdir()):
                archive.write(document, f"{folder}/{document.name}")
    yield from outlet.drain()


def _bodies(
    stored: StoredRun, private: "PrivateCopy | None"
) -> Iterator[tuple[SealedFile, "BinaryIO | StreamingBody"]]:
    for file in private.unchanged if private else stored.all:
        yield file, s3().get_object(Bucket=store().bucket, Key=stored.key(file))["Body"]
    for file, path in private.videos() if private else ():
        yield file, path.open("rb")


def as_mp4(stored: StoredRun, camera: str, pictures: Iterator[EncodedPicture]) -> Iterator[bytes]:
    if (first := next(pictures, None)) is None:
        raise FleetloopError(
            f"No video of a camera {camera} has arrived for that time. Choose another camera or range."
        )
    size = stored.header.manifest.cameras[camera]
    yield from stream_mp4(chain([first], pictures), width=size.width, height=size.height)


def recorded_pictures(stored: StoredRun, camera: str, start_ns: int, end_ns: int) -> Iterator[EncodedPicture]:
    """From the keyframe before `start_ns`."""
    for file in stored.files({camera_track(camera)}, start_ns, end_ns):
        with stored.reading([file]) as recording:
            yield from recording.encoded_pictures(camera, start_ns, end_ns)


def as_csv(stored: StoredRun, stream: str) -> Iterator[bytes]:
    """What `vehiclelogger export` gives."""
    from vehiclelogger.exporters.tabular import write_csv  # Arrow takes a while to load.
    from vehiclelogger.runs.tables import RunTables

    if stream.startswith(CAMERA_PREFIX):
        raise FleetloopError(f"{stream} is video. Download it as MP4.")
    is_stored = stream in stored.header.manifest.stream_counts()
    files = [file for file in stored.files({SIGNALS_TRACK}) if stream in file.streams or not is_stored]
    if not files:
        raise FleetloopError(f"Nothing of {stream} has arrived yet. Try again once the car has sent it.")
    for file in files:
        with stored.reading([file] if is_stored else [file, *stored.dbcs()]) as recording, io.BytesIO() as text:
            write_csv(RunTables(recording).batches(stream), text, lambda _: None)
            yield text.getvalue() if file is files[0] else text.getvalue().partition(b"\n")[2]
