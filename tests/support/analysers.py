"""A small analyser for the runs of `tests.support.runs`, as a user would write one."""

import numpy as np

from pipelines.analysers import Analyser
from pipelines.layers.rows import Box, Row
from vehiclelogger.errors import FleetloopError


def start(settings):
    if settings["model"] == "absent":
        raise FleetloopError("The weights cannot be had.")

    def analyse(video):
        speed_mps = video.signals["speed"].values.mean()
        for frame in video.frames(settings["rate_hz"]):
            columns = np.flatnonzero(frame.pixels[0, :, 0] > 150)
            box = Box("bar", columns[0], 0, columns[-1] + 1, len(frame.pixels))
            numbers = {"bar_left": columns[0], "pace": speed_mps}
            yield Row(frame.index, (box,), numbers, frame.pixels.mean(axis=(0, 1)), frame.pixels[::8, ::8])

    return analyse


ANALYSER = Analyser("bars", 1, "Finds the bar.", start, {"rate_hz": 2, "model": ""}, signals=("speed", "brake"))
