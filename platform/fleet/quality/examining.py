"""Running the checks on one file. None of them can stop the others, or the ingest."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from fleet.quality import delay, signal_checks, video_checks
from fleet.quality.evidence import Evidence, Seen, observations
from fleet.quality.glances import glances
from fleet.quality.spans import Span
from fleet.runs.contents import Contents, Stream
from vehiclelogger.runs.messages import CAMERA_PREFIX

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Examined:
    evidence: Evidence
    steering: delay.Steering | None = None
    turns: delay.Turns | None = None


NOT_EXAMINED = Examined(Evidence(failed=["every check"]))


def examine(contents: Contents) -> Examined:
    return _video(contents, contents.frames) if contents.frames else _signals(contents)


@contextmanager
def _checking(what: str, contents: Contents, failed: list[str]) -> Iterator[None]:
    try:
        yield
    except Exception:
        logger.exception("Checking the %s in %s of run %s", what, contents.file.path, contents.header.manifest.id)
        failed.append(f"the check of the {what}")


def _signals(contents: Contents) -> Examined:
    failed: list[str] = []
    found, distance_m, place, steering = [], 0.0, None, None
    with _checking("signals", contents, failed):
        distance_m = signal_checks.distance_m(contents)
        found += signal_checks.check_signals(contents)
        steering = delay.steering_of(contents)
    with _checking("GPS", contents, failed):
        place = signal_checks.first_place(contents)
        found += signal_checks.check_gps(contents)
    return Examined(Evidence(observations=found, distance_m=distance_m, place=place, failed=failed), steering)


def _video(contents: Contents, frames: Stream) -> Examined:
    failed: list[str] = []
    found: list[tuple[Seen, list[Span]]] = []
    looks, turns = [], None
    with _checking("frames' times", contents, failed):
        found += video_checks.check_timing(frames)
    with _checking("pictures", contents, failed):
        looks = glances(contents.pictures, frames.offsets_s)
        found += video_checks.check_lens(frames, looks)
        found += video_checks.check_stillness(frames, contents.pictures, looks)
    if contents.file.camera == contents.header.manifest.forward_camera:
        with _checking("camera's delay", contents, failed):
            steps = delay.follow_scenery(frames, looks)
            found.append((Seen.FLOWING, delay.flowing(steps)))
            turns = delay.turns_of(frames, steps)
    stream = f"{CAMERA_PREFIX}{contents.file.camera}"
    return Examined(Evidence(observations=observations(stream, frames.anchor, found), failed=failed), turns=turns)
