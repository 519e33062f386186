"""Pictures from video files and from image files."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

import av
import numpy as np
from av.container import InputContainer

from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers.source import LOG_CLOCK, Source, evenly_spaced, visible_entries
from vehiclelogger.runs.messages import Picture
from vehiclelogger.runs.video import from_rgb, to_rgb
from vehiclelogger.units import NS_PER_S

FRONT = "front"
MAX_PIXELS = 8192 * 4320
MAX_IMAGE_BYTES = 256 * 2**20

VIDEO_ENDINGS = {".avi", ".h264", ".h265", ".hevc", ".m4v", ".mkv", ".mov", ".mp4", ".mpg", ".mts", ".ts", ".webm"}
_IMAGE_ENDINGS = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
_DECODERS = {b"\xff\xd8": "mjpeg", b"\x89P": "png", b"BM": "bmp", b"P5": "pgm", b"P6": "ppm", b"RI": "webp"}
_DECODERS |= {b"II": "tiff", b"MM": "tiff"}
# Only containers that hold their own pictures: a playlist would have FFmpeg open other files and addresses.
_CONTAINERS = {"format_whitelist": "avi,h264,hevc,matroska,webm,mov,mp4,mpeg,mpegts", "protocol_whitelist": "file"}
_SIZE_VOTES = 5
_MAX_PATH = 1024


def is_image(path: Path) -> bool:
    return path.suffix.lower() in _IMAGE_ENDINGS


def images_in(folder: Path) -> list[Path]:
    """In the order that people mean: 2.jpg comes before 10.jpg."""

    def natural(path: Path) -> list[str]:
        return [part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", path.name.lower())]

    return sorted(filter(is_image, visible_entries(folder)), key=natural)


def find_images(source: Source, named: Iterable[tuple[int, str]]) -> list[tuple[int, Path]]:
    """From times and paths as a log has them, to times and files.

    The paths are often those of another computer, so their last parts will do. Nothing outside the log's own folder
    is read, unless the user named it.
    """
    folder = source.path if source.path.is_dir() else source.path.parent
    nearby = {image.name.lower(): image for place in source.footage if place.is_dir() for image in images_in(place)}
    found = []
    for time_ns, text in named:
        written = PureWindowsPath(text)
        tails = (written.parts[start:] for start in range(bool(written.anchor), len(written.parts)))
        within = (folder.joinpath(*tail) for tail in tails if ".." not in tail and len(text) < _MAX_PATH)
        if file := next(filter(os.path.isfile, within), None) or nearby.get(written.name.lower()):
            found.append((time_ns, file))
        else:
            source.skip("image missing", written.name[:_MAX_PATH])
    return found


def camera_name(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")[:64] or "camera"


def decode_image(data: bytes) -> av.VideoFrame | None:
    """None for an image that is empty, damaged or larger than MAX_PIXELS."""
    # A JPEG that has no end mark after its scan is cut off, and FFmpeg would make up the rest.
    is_cut_off = data[:2] == b"\xff\xd8" and data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda")
    if data[:2] not in _DECODERS or is_cut_off:
        return None
    codec = av.CodecContext.create(_DECODERS[data[:2]], "r")
    assert isinstance(codec, av.VideoCodecContext)
    codec.options, codec.thread_count = {"max_pixels": str(MAX_PIXELS)}, 1
    try:
        return next(iter(codec.decode(av.Packet(data))), None)
    except av.FFmpegError:
        return None


def _read_image(path: Path) -> av.VideoFrame | None:
    return decode_image(path.read_bytes()) if path.is_file() and path.stat().st_size <= MAX_IMAGE_BYTES else None


def image_pictures(source: Source, camera: str, images: Sequence[tuple[int, Path]]) -> Iterator[Picture]:
    """`images` are times and files. One whose size is not the usual one is left out: stretching it would mislead."""
    voters = (_read_image(path) for _, path in images[:: max(1, len(images) // _SIZE_VOTES)])
    sizes = [(frame.width, frame.height) for frame in voters if frame]
    usual = max(sizes, key=sizes.count, default=None)
    for index, (time_ns, path) in enumerate(sorted(images, key=lambda image: image[0])):
        source.fraction_read = index / len(images)
        if (frame := _read_image(path)) is None:
            source.skip("image empty or damaged", path.name)
        elif (frame.width, frame.height) != (usual := usual or (frame.width, frame.height)):
            source.skip(f"image not {usual[0]}x{usual[1]} like the rest", path.name)
        else:
            yield Picture(camera, LOG_CLOCK, time_ns, time_ns, frame)


class Video:
    """A video file. Frames are known by their place in its index, so a damaged one does not displace the rest."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as container:
            stream = container.streams.video[0]
            if stream.width * stream.height > MAX_PIXELS:
                raise FleetloopError(f"{path} has pictures larger than 8192x4320. Scale it down first.")
            stamps = [packet.pts for packet in container.demux(stream) if packet.size and not packet.is_discard]
            self._time_base = stream.time_base
        self.count = len(stamps)
        known = sorted({stamp for stamp in stamps if stamp is not None})
        # A bare H.264 or HEVC stream has no times.
        self._index = {stamp: index for index, stamp in enumerate(known)} if len(known) == self.count else {}

    def own_times_ns(self, fps: float | None) -> list[int]:
        """From 0: at `fps` if that is given, else as the file says."""
        if fps:
            return list(evenly_spaced(np.arange(self.count), fps).tolist())
        if not self._index or not self._time_base:
            raise FleetloopError(f"{self.path} holds no times for its frames. Give their rate with --fps.")
        first = min(self._index)
        return [round((stamp - first) * self._time_base * NS_PER_S) for stamp in self._index]

    def pictures(self, source: Source, camera: str, times_ns: Sequence[int | None]) -> Iterator[Picture]:
        """`times_ns` has an entry for each frame, which is None for one to leave out."""
        missing = set(range(self.count))
        for position, frame in enumerate(self._frames()):
            index = self._index.get(frame.pts or 0, self.count) if self._index else position
            if index in missing:
                missing.remove(index)
                source.fraction_read = index / self.count
                if (time_ns := times_ns[index]) is not None:
                    yield Picture(camera, LOG_CLOCK, time_ns, time_ns, _upright(frame))
        source.skip_all("frame damaged", (f"{self.path.name} frame {i}" for i in sorted(missing)), len(missing))

    def _frames(self) -> Iterable[av.VideoFrame]:
        with self._open() as container:
            stream = container.streams.video[0]
            stream.thread_type = "AUTO"
            for packet in container.demux(stream):
                try:
                    yield from stream.decode(packet)
                except av.InvalidDataError:
                    continue  # `pictures` names the frames that never came.

    @contextmanager
    def _open(self) -> Iterator[InputContainer]:
        try:
            with av.open(f"file:{self.path}", container_options=_CONTAINERS, metadata_errors="replace") as container:
                if not container.streams.video:
                    raise FleetloopError(f"{self.path} holds no video. Leave it out.")
                yield container
        except av.FFmpegError as error:
            raise FleetloopError(f"{self.path} cannot be read as video ({error.strerror}). Copy it again.") from error


def _upright(frame: av.VideoFrame) -> av.VideoFrame:
    """Phones, and cameras that hang upside down, store a turn beside the pixels."""
    quarter_turns = round(frame.rotation / 90) % 4
    return from_rgb(np.ascontiguousarray(np.rot90(to_rgb(frame), quarter_turns))) if quarter_turns else frame
