"""Whether a camera and a GNSS receiver deliver what they should."""

from collections.abc import Sequence

import numpy as np
from av import VideoFrame

from vehiclelogger.doctor.findings import Finding
from vehiclelogger.runs.messages import Fix
from vehiclelogger.runs.video import to_rgb
from vehiclelogger.units import NS_PER_S

_BLACK_LEVEL = 24
"""Of 255. Even at night, a hundredth of the picture is brighter."""
_LOW_RATE, _USELESS_RATE = 0.9, 0.5


def check_camera(check: str, stamps_ns: Sequence[int], picture: VideoFrame | None, fps: float | None) -> Finding:
    rate = _per_second(stamps_ns)
    if not rate:
        return Finding(check, "failed", "No pictures. Check the camera's power, its cable and its `device`.")
    if picture is None:
        cure = "Set the camera to send one every second."
        return Finding(check, "warning", f"No keyframe could be decoded, so the picture was not seen. {cure}")
    seen = f"{picture.width}x{picture.height} at {rate:.1f} frames a second"
    if np.percentile(to_rgb(picture)[::4, ::4], 99) < _BLACK_LEVEL:
        return Finding(check, "failed", f"{seen}, but the picture is black. Uncover the lens, and check the exposure.")
    if fps and rate < _LOW_RATE * fps:
        cure = "Shorten its exposure, choose a smaller size or MJPEG, or correct its `fps`."
        return Finding(check, "failed" if rate < _USELESS_RATE * fps else "warning", f"{seen}, not {fps:g}. {cure}")
    return Finding(check, "ok", f"{seen}.")


def check_gnss(check: str, fixes: Sequence[Fix], problem: str) -> Finding:
    if fixes and not problem:
        rate = _per_second([fix.stamp_ns for fix in fixes])
        return Finding(check, "ok", f"It has a fix{f', {rate:.3g} a second' if rate else ''}.")
    if problem.startswith("no fix"):
        cure = "Give the antenna a clear view of the sky, and wait: a first fix can take some minutes."
    else:
        cure = "Check the receiver's cable, and `device` and `baudrate` under [gnss]."
    return Finding(check, "failed", f"{as_sentence(problem or 'no data')} {cure}")


def as_sentence(problem: str) -> str:
    return f"{problem[0].upper()}{problem[1:].rstrip('.')}."


def _per_second(stamps_ns: Sequence[int]) -> float:
    span_ns = max(stamps_ns, default=0) - min(stamps_ns, default=0)
    return (len(stamps_ns) - 1) * NS_PER_S / span_ns if span_ns else 0.0
