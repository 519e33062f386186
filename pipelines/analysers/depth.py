"""How far away each pixel of the forward camera is, by a model of the recipe `depth`."""

from collections.abc import Iterator

from pipelines.analysers import MODEL, Analyse, Analyser, Settings
from pipelines.layers.rows import Row
from pipelines.layers.video import Video
from vehiclelogger.errors import FleetloopError


def _start(settings: Settings) -> Analyse:
    from pipelines.depth.estimating import Estimator
    from pipelines.depth.scene import to_levels
    from vehiclelogger.driving.bundle import Bundle

    if not settings[MODEL]:
        raise FleetloopError("Depth needs a model. Train one with `--recipe depth`, and give `--set model=BUNDLE`.")
    estimator = Estimator(Bundle.open(str(settings[MODEL])))

    def analyse(video: Video) -> Iterator[Row]:
        for frame in video.frames(float(settings["rate_hz"])):
            yield Row(frame.index, image=to_levels(estimator(frame.decoded, video.header)))

    return analyse


ANALYSER = Analyser(
    name="depth",
    version=1,
    about="Estimates how far away each pixel is, with a model that has learnt from the rig's own video.",
    start=_start,
    settings={MODEL: "", "rate_hz": 10},
    calibrated=True,
    recipe="depth",
)
