"""Road users, lights and signs: a detector on a few frames a second, and optical flow between them."""

import math
from collections import Counter
from collections.abc import Iterator

from pipelines.analysers import MODEL, Analyse, Analyser, Settings
from pipelines.analysers.objects.classes import DEFAULT_CLASSES, VEHICLE, VEHICLES, class_of, classes_in
from pipelines.analysers.objects.detector import Detector, merged, without_occupants
from pipelines.layers.rows import Box, Row
from pipelines.layers.video import Video
from vehiclelogger.errors import FleetloopError


def load_detector(model: str) -> Detector:
    if model.lower().endswith(".onnx"):
        from pipelines.analysers.objects.yolo import YoloDetector

        return YoloDetector(model)
    from pipelines.analysers.objects.pretrained import PretrainedDetector

    return PretrainedDetector(model)


def _start(settings: Settings) -> Analyse:
    from pipelines.analysers.objects.tracking import Tracker

    rate_hz, threshold = float(settings["rate_hz"]), float(settings["threshold"])
    if rate_hz <= 0 or not 0 < threshold < 1:
        raise FleetloopError("For objects, rate_hz is above 0 and threshold is between 0 and 1. Correct them.")
    detector = load_detector(str(settings[MODEL]))
    if not (kept := sorted(classes_in(str(settings["classes"])) & set(map(class_of, detector.labels)))):
        some = ", ".join(detector.labels[:8])
        raise FleetloopError(f"The model knows none of the setting classes. Put its own there, such as {some}.")

    def analyse(video: Video) -> Iterator[Row | None]:
        tracker = Tracker(lambda pixels, least: merged(detector.detect(pixels, least), kept), rate_hz, threshold)
        for frame in video.frames(math.inf):
            tracker.add(frame)
            yield None
        for index, tracked, carried in tracker.finish(detector.sure_score):
            boxes = without_occupants(tracked)
            yield Row(index, boxes, _counts(boxes, kept), carried=carried)

    return analyse


def _counts(boxes: tuple[Box, ...], kept: list[str]) -> dict[str, float]:
    """Zeros too, so that `not car` finds the empty road and not the video that nobody has analysed."""
    seen = Counter(box.label for box in boxes if not box.doubtful)
    vehicles = {VEHICLE: sum(seen[name] for name in VEHICLES)} if VEHICLES.intersection(kept) else {}
    return {**{name: seen[name] for name in kept}, **vehicles}


ANALYSER = Analyser(
    name="objects",
    version=1,
    about="Finds and tracks people, vehicles, lights and signs.",
    start=_start,
    settings={MODEL: "facebook/detr-resnet-50", "rate_hz": 10, "threshold": 0.5, "classes": ", ".join(DEFAULT_CLASSES)},
    every_camera=True,
)
