"""Finding objects in a real drive, against transformers' own pipeline on the same frames and cores."""

import time
from dataclasses import replace

from tests.benchmarks import NotRunError, Result
from tests.support.data import DATA

STARTS = (60, 1960, 2480)
"""Frames of the drive: a junction, a street with parked cars, and oncoming traffic. None was used to tune."""
FRAMES = 22
SAME_IOU, SURE_SCORE = 0.5, 0.9
LEAST_SHARE_FOUND = 0.95


def _videos():
    """Each stretch as a run would hold it."""
    import av

    from pipelines.layers.video import Video
    from vehiclelogger.runs.messages import EncodedPicture
    from vehiclelogger.runs.video import IMPORT, VideoEncoder

    pictures, encoder = {start: [] for start in STARTS}, VideoEncoder(640, 480, IMPORT)
    with av.open(DATA / "road-drive/train/front.mp4") as container:
        for index, frame in enumerate(container.decode(video=0)):
            for start in (start for start in STARTS if start <= index < start + FRAMES):
                data = encoder.encode(frame, keyframe=index == start)
                pictures[start].append(EncodedPicture("front", "camera", index * 50_000_000, 0, data))
    return [Video(header=None, file=None, pictures=each) for each in pictures.values()]


def _timed(work):
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - wall_s, time.process_time() - cpu_s


def analyse(_scratch):
    """Both load their model first, and give boxes for every frame. Ours also decodes the video and tracks.

    A box of the pipeline counts as found if ours has one of that kind on the same frame, at an IoU of 0.5. It
    counts as drawn if that one is not doubtful.
    """
    if not DATA.is_dir():
        raise NotRunError(f"no recordings in {DATA}")
    import numpy as np
    from PIL import Image
    from transformers import pipeline

    from pipelines.analysers.objects import ANALYSER
    from pipelines.analysers.objects.classes import DEFAULT_CLASSES, class_of, family_of
    from pipelines.hub import fetch
    from pipelines.layers.boxes import edges_of, overlaps
    from pipelines.layers.rows import Box

    videos = _videos()
    images = [Image.fromarray(frame.pixels) for video in videos for frame in video.every_frame()]
    ours, plain = (
        ANALYSER.start(ANALYSER.settings),
        pipeline("object-detection", str(fetch(ANALYSER.settings["model"]))),
    )
    plain(images[0]), list(ours(replace(videos[0], pictures=videos[0].pictures[:1])))
    layers, ours_s, ours_cpu_s = _timed(lambda: [list(filter(None, ours(video))) for video in videos])
    outputs, plain_s, plain_cpu_s = _timed(lambda: [plain(image) for image in images])

    held = [next(row for row in rows[::-1] if row.frame <= frame) for rows in layers for frame in range(FRAMES)]
    scores, found, shown = [], [], []
    for row, output in zip(held, outputs, strict=True):
        for each in (each for each in output if class_of(each["label"]) in DEFAULT_CLASSES):
            box = Box(class_of(each["label"]), *(each["box"][edge] for edge in ("xmin", "ymin", "xmax", "ymax")))
            for matches, boxes in ((found, row.boxes), (shown, row.sure_boxes)):
                kin = edges_of(other for other in boxes if family_of(other.label) == family_of(box.label))
                matches.append(overlaps(edges_of([box]), kin).max(initial=0) >= SAME_IOU)
            scores.append(each["score"])
    details = {
        "frames": len(images),
        "their_boxes": len(found),
        "our_boxes": sum(len(row.boxes) for row in held),
        "share_found": round(float(np.mean(found)), 3),
        "share_needed": LEAST_SHARE_FOUND,
        "share_found_of_sure": round(float(np.mean(found, where=np.array(scores) >= SURE_SCORE)), 3),
        "share_drawn": round(float(np.mean(shown)), 3),
        "share_drawn_of_sure": round(float(np.mean(shown, where=np.array(scores) >= SURE_SCORE)), 3),
        "cpu_ratio": round(plain_cpu_s / ours_cpu_s, 2),
        "their_cpu_s_a_frame": round(plain_cpu_s / len(images), 2),
    }
    return Result(len(images) / ours_s, len(images) / plain_s, "frames/s", True, 5.0, details)


BENCHMARKS = {"analyse": analyse}
