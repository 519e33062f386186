"""A run, its video or a stream as a file. Each is made as it is sent, so memory and disk hold one segment at most."""

import io
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

from fleet.review.stored import StoredRun
from fleet.storage import s3, store
from vehiclelogger.errors import FleetloopError
from vehiclelogger.outlet import Outlet
from vehiclelogger.runs.manifest import SIGNALS_TRACK, camera_track
from vehiclelogger.runs.messages import CAMERA_PREFIX, EncodedPicture
from vehiclelogger.runs.video import stream_mp4

_CHUNK_BYTES = 2**20


def as_zip(stored: StoredRun, folder: str) -> Iterator[bytes]:
    """The run's folder with the files that have arrived. They are compressed already."""
    outlet = Outlet()
    with zipfile.ZipFile(outlet, "w") as archive:
        with tempfile.TemporaryDirectory(prefix="fleetloop-review-") as scratch:
            stored.header.save(Path(scratch))
            for document in sorted(Path(scratch).iterdir()):
                archive.write(document, f"{folder}/{document.name}")
        for file in stored.all:
            entry = zipfile.ZipInfo(f"{folder}/{file.path}")
            entry.file_size, entry.external_attr = file.size, 0o644 << 16
            body = s3().get_object(Bucket=store().bucket, Key=stored.key(file))["Body"]
            with closing(body), archive.open(entry, "w") as member:
                for chunk in body.iter_chunks(_CHUNK_BYTES):
                    member.write(chunk)
                    yield from outlet.drain()
    yield from outlet.drain()


def as_mp4(stored: StoredRun, camera: str, start_ns: int, end_ns: int) -> Iterator[bytes]:
    """Remuxed, so it starts at the keyframe before `start_ns`."""
    pictures = _pictures(stored, camera, start_ns, end_ns)
    if (first := next(pictures, None)) is None:
        raise FleetloopError(
            f"No video of a camera {camera} has arrived for that time. Choose another camera or range."
        )
    size = stored.header.manifest.cameras[camera]
    yield from stream_mp4(chain([first], pictures), width=size.width, height=size.height)


def _pictures(stored: StoredRun, camera: str, start_ns: int, end_ns: int) -> Iterator[EncodedPicture]:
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
