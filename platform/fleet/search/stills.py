"""A small picture of a moment, cut from its video on request."""

import io
from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING
from uuid import UUID

import av
from django.db.models import Q

from fleet.runs.deriving import thumbnail
from fleet.runs.models import RunFile
from fleet.runs.previews import Preview
from fleet.search.selectors import Moment
from fleet.storage import s3, store
from vehiclelogger.runs.manifest import SEGMENT_NS, camera_track
from vehiclelogger.units import NS_PER_S

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_READ_BYTES = 256 * 1024
# Only a keyframe is decoded. They are about a second apart, and seeking finds the one before.
_TO_NEAREST_S = 0.5


def video_files(moments: Sequence[Moment]) -> list[int | None]:
    """For each moment, the id of a file that shows it: the front camera's if there is one."""
    minutes = [(moment.run_id, f"segments/{int(moment.start_s * NS_PER_S // SEGMENT_NS):05d}") for moment in moments]
    wanted = reduce(or_, (Q(run=run_id, path__startswith=folder) for run_id, folder in minutes), Q(pk=None))
    files = RunFile.objects.filter(wanted, playable=True).values_list("run", "path", "pk")
    found: dict[tuple[UUID, str], int] = {}
    for run_id, path, pk in sorted(files, key=lambda file: (f"/{camera_track('front')}." not in file[1], len(file[1]))):
        found.setdefault((run_id, path.rpartition("/")[0]), pk)
    return [found.get(minute) for minute in minutes]


def still(file: RunFile, at_s: float) -> bytes:
    """A JPEG, for which only the MP4's index and one frame are fetched."""
    clip = Preview.model_validate(file.preview).clip
    assert clip is not None
    offset_s = min(max(at_s + _TO_NEAREST_S - clip.start_s(file.run.header), 0), clip.span_s)
    with av.open(io.BufferedReader(_Stored(file.video_key), _READ_BYTES), "r", format="mp4") as mp4:
        stream = mp4.streams.video[0]
        stream.thread_count = 1
        mp4.seek(round(offset_s * av.time_base))
        return thumbnail(next(mp4.decode(stream)))


class _Stored(io.RawIOBase):
    """An object in the store, read by ranges."""

    def __init__(self, key: str) -> None:
        self._key, self._position = key, 0
        self._size = s3().head_object(Bucket=store().bucket, Key=key)["ContentLength"]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        if (stop := min(self._position + len(view), self._size)) <= self._position:
            return 0
        part = s3().get_object(Bucket=store().bucket, Key=self._key, Range=f"bytes={self._position}-{stop - 1}")
        data = part["Body"].read()
        view[: len(data)] = data
        self._position += len(data)
        return len(data)
