"""Where a model looks at a moment of a run."""

import math
from functools import lru_cache
from pathlib import Path

import cv2

from vehiclelogger.driving.attention import Attention, Explanation
from vehiclelogger.driving.bundle import Bundle, Inputs
from vehiclelogger.driving.preprocess import Pixels, Preprocessor, Ticker
from vehiclelogger.driving.senses import RecordedSenses
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import write_atomically
from vehiclelogger.runs.messages import Picture
from vehiclelogger.runs.reader import Run
from vehiclelogger.units import NS_PER_S

# The run page asks for frame after frame.
_attention_of = lru_cache(maxsize=1)(Attention)


def grad_cam(bundle: Bundle, run: Run, time_ns: int, output: str | None = None) -> Explanation:
    """Explain the frame that is showing at this run time, with the frames before it as its history."""
    return _attention_of(bundle).explain(*_history(bundle, run, time_ns), output)


def draw(bundle: Path, run: Path, at_s: float, output: str | None, out: Path) -> str:
    """Write the overlay as a PNG, and say what it shows."""
    if not (math.isfinite(at_s) and out.suffix.lower() == ".png"):
        raise FleetloopError("Give --at a time in seconds, and --out a name that ends in .png.")
    found = grad_cam(Bundle.open(bundle), Run.open(run), round(at_s * NS_PER_S), output)
    write_atomically(out, cv2.imencode(".png", found.overlay()[..., ::-1])[1].tobytes())
    return f"Wrote {out}: {found.output} is {found.value:.3f} at {found.time_ns / NS_PER_S:.2f} s."


def _history(bundle: Bundle, run: Run, time_ns: int) -> tuple[Picture, list[tuple[Pixels, Inputs]]]:
    """The frame, and the model's ticks up to it. The last of them is that frame, whether or not one was due."""
    manifest = bundle.manifest
    preprocess, ticker = Preprocessor(manifest.preprocessing, manifest.camera), Ticker(manifest.rate_hz)
    camera = manifest.camera.name if len(run.manifest.cameras) > 1 else None
    start_ns = time_ns - round((manifest.history / manifest.rate_hz + 1) * NS_PER_S)
    ticks: list[Picture] = []
    last = None
    for last in run.pictures(camera, start_ns, time_ns + 1):
        if ticker.follows_gap(last.time_ns):
            ticks.clear()
        if ticker.ticks(last.time_ns):
            ticks.append(last)
    if last is None or ticker.follows_gap(time_ns):
        seconds, end_s = time_ns / NS_PER_S, run.header.duration_ns / NS_PER_S
        raise FleetloopError(f"The run has no frame at {seconds:g} s. Choose a time with video, up to {end_s:.1f} s.")
    senses = RecordedSenses(manifest, run, start_ns, time_ns + 1)
    seen = [*ticks[:-1], last][-manifest.history :]
    return last, [(preprocess(each.frame), senses.at(each.time_ns)) for each in seen]
