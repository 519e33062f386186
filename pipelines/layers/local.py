"""Analysing a run's folder, with no platform."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pipelines.analysers import Configured
from pipelines.layers.files import Layer, layer_path
from pipelines.layers.video import Video
from vehiclelogger.cli.console import progress_bar
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import make_folder, write_atomically
from vehiclelogger.runs.manifest import SealedFile
from vehiclelogger.runs.reader import Run


def analyse_run(run: Run, configured: Configured, folder: Path) -> Iterator[tuple[SealedFile, Path]]:
    """Each video file with its layer under `folder`, which is made unless it is there already."""
    analyser, key = configured.analyser, configured.key(run.header)
    if not (files := [file for file in run.files() if file.camera in analyser.cameras(run.header)]):
        raise FleetloopError("The run has no video to analyse. Choose one that has.")
    started = cache(lambda: analyser.start(configured.settings))
    with progress_bar(f"Analysing: {analyser.name}") as show:
        for done, file in enumerate(files):
            if not (path := folder / layer_path(analyser.name, key, file.sha256)).is_file():
                make_folder(path.parent)  # A folder that cannot be written is found out before the work.
                video, rows = Video.read(run, file, analyser.signals), []
                reached = 0
                for row in started()(video):
                    rows += [row] if row else []
                    reached = max(reached, row.frame) if row else reached + 1
                    show(done + reached / len(video.pictures), len(files))
                write_atomically(path, Layer.of(configured, video, rows).to_bytes())
            yield file, path
