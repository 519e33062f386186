"""Where pictures of a checkerboard come from: a run, a video, a folder of images, or the camera itself."""

import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from pathlib import Path

import av

from vehiclelogger.calibration.lens import Board, LensResult, Views
from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers.footage import Video, image_pictures, images_in, is_image
from vehiclelogger.importers.source import Source
from vehiclelogger.profile import CameraSection
from vehiclelogger.recording.clock import boot_time_ns
from vehiclelogger.runs.header import MANIFEST
from vehiclelogger.runs.messages import CAMERA_PREFIX, EncodedPicture, Picture
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.video import SOFTWARE_ENCODER, VideoDecoder
from vehiclelogger.sources.base import EndOfSource
from vehiclelogger.sources.camera import CameraSource
from vehiclelogger.units import NS_PER_MS

LIVE_S = 180
_MOST_SEARCHED = 200
"""The search for a board is slow, and neighbouring pictures show the same."""
_LIVE_INTERVAL_NS = 400 * NS_PER_MS


def lens_from_path(path: Path, camera: str, board: Board, on_progress: Callable[[float, float], None]) -> LensResult:
    count, pictures = _pictures_in(path, camera)
    views = Views(board)
    for index, picture in enumerate(pictures):
        if index % -(-count // _MOST_SEARCHED) == 0:
            on_progress(index, count)
            views.add(picture.frame)
    return views.solve()


def lens_from_camera(camera: str, section: CameraSection, board: Board, advise: Callable[[str], None]) -> LensResult:
    """Watches until the views are enough, and says after each new one what is still missing."""
    views = Views(board)
    with closing(_live_frames(camera, section)) as frames:
        for frame in frames:
            if views.add(frame):
                try:
                    return views.solve()
                except FleetloopError as advice:
                    advise(str(advice))
    return views.solve()


def _pictures_in(path: Path, camera: str) -> tuple[int, Iterable[Picture]]:
    if (path / MANIFEST).is_file():
        run = Run.open(path)
        return run.manifest.stream_counts().get(CAMERA_PREFIX + run.camera(camera), 1), run.pictures(camera)
    if path.is_dir():
        if not (images := images_in(path)):
            raise FleetloopError(f"{path} holds no images. Give a run, a video, or a folder of images.")
        return len(images), image_pictures(Source(path), camera, list(enumerate(images)))
    if is_image(path):
        raise FleetloopError(f"{path} is one image, and it takes ten or more. Give the folder that holds them.")
    video = Video(path)
    return video.count, video.pictures(Source(path), camera, range(video.count))


def _live_frames(camera: str, section: CameraSection) -> Generator[av.VideoFrame, None, None]:
    source = CameraSource(camera, section.model_copy(update={"encoder": SOFTWARE_ENCODER}), boot_time_ns)
    decoder, due_ns, end_s = VideoDecoder(), None, time.monotonic() + LIVE_S
    with closing(source), suppress(EndOfSource):
        source.open()
        while time.monotonic() < end_s:
            for message in source.read(0.1):
                if isinstance(message, Picture | EncodedPicture):
                    frame = message.frame if isinstance(message, Picture) else decoder.decode(message.data)
                    if frame and (due_ns is None or message.stamp_ns >= due_ns):
                        start_ns = boot_time_ns()
                        yield frame
                        due_ns = message.stamp_ns + _pause_after(boot_time_ns() - start_ns)


def _pause_after(search_ns: int) -> int:
    """A slow computer skips more pictures, or its advice would fall ever further behind the board."""
    return max(_LIVE_INTERVAL_NS, 2 * search_ns)
