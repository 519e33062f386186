"""A video or a folder of images that comes with no table. Its times count from 0."""

from pathlib import Path

import numpy as np

from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers.footage import VIDEO_ENDINGS, Video, camera_name, image_pictures, images_in, is_image
from vehiclelogger.importers.source import Recording, Source, evenly_spaced, visible_entries


def recognise(path: Path, head: bytes) -> bool:
    if not path.is_dir():
        return path.suffix.lower() in VIDEO_ENDINGS
    # A thumbnail or a plot beside other recordings does not make a camera.
    entries = visible_entries(path)
    return sum(map(is_image, entries)) > len(entries) / 2


def read(source: Source) -> Recording:
    path, fps = source.path, source.options.fps
    camera = camera_name(path.stem)
    if path.is_file():
        video = Video(path)
        return Recording([video.pictures(source, camera, video.own_times_ns(fps))], [path])
    if not fps:
        raise FleetloopError(f"The images in {path} have no times. Add a CSV that gives them, or give --fps.")
    files = images_in(path)
    images = list(zip(evenly_spaced(np.arange(len(files)), fps).tolist(), files, strict=True))
    return Recording([image_pictures(source, camera, images)], files)
