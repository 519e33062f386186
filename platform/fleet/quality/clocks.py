"""Findings on whether a run's times can be trusted."""

from collections.abc import Iterator
from itertools import pairwise

from fleet.quality.delay import Delay
from fleet.quality.evidence import Seen
from fleet.quality.findings import Finding
from fleet.quality.timeline import Timeline
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.messages import CAMERA_PREFIX
from vehiclelogger.units import NORMALISED, NS_PER_MS, NS_PER_S

_WORST_JITTER_NS = 20 * NS_PER_MS
_SHORTEST_FRAME_S = 0.004
_NOTEWORTHY_DELAY_S = 0.05
# A car turns up to this long after its wheel does, which looks just like a late camera.
_CARS_OWN_LAG_S = 0.15
# Normalised steering is what a servo was told, and the wheels follow later still.
_SERVO_LAG_S = 0.15
_BAD_DELAY_S = 0.5


def clock_findings(timeline: Timeline) -> Iterator[Finding]:
    manifest, timing = timeline.header.manifest, timeline.header.timing
    if manifest.state == "recovered":
        end_s = timeline.header.duration_ns / NS_PER_S
        yield Finding("gap", "note", "The logger stopped abruptly. Up to a second is missing at the end.", end_s, end_s)
    if manifest.origin == "recorded" and manifest.state != "open" and timing.utc is None:
        yield Finding("clock", "note", "The date is unknown: the car had no GPS time, and its clock was not set.")
    for camera in timeline.cameras:
        longest = max(timeline.of(Seen.RECORDED, camera), key=lambda span: span.length_s)
        if longest.length_s > 0 and longest.value < _SHORTEST_FRAME_S:
            name, apart_ms = camera.removeprefix(CAMERA_PREFIX), longest.value * 1000
            text = f"The {name} camera's frames are {apart_ms:.0f} ms apart, so their times are not those of capture."
            yield Finding("clock", "warning", text)
    # What matters is that pictures and driving signals line up. A GPS receiver's sentences always come unevenly.
    anchors = (
        each.anchor
        for evidence in timeline.evidence.values()
        for each in evidence.observations
        if each.seen == Seen.RECORDED
    )
    for name in sorted({anchor.clock for anchor in anchors} & timing.clocks.keys()):
        yield from _clock(name, timeline.header)


def delay_findings(delay: Delay | None, header: RunHeader) -> Iterator[Finding]:
    if delay is None or (least_s := abs(delay.seconds) - 2 * delay.error_s) < _NOTEWORTHY_DELAY_S:
        return
    size, side = f"about {round(abs(delay.seconds) * 1000, -1):.0f} ms", "after" if delay.seconds > 0 else "before"
    text = f"The {header.manifest.forward_camera} camera sees turns {size} {side} the steering does."
    own_lag_s = _CARS_OWN_LAG_S + _SERVO_LAG_S * (header.manifest.vehicle.steering_unit == NORMALISED)
    if delay.seconds > 0 and least_s < own_lag_s:
        yield Finding("delay", "note", f"{text} The car's own response may account for that.")
    else:
        cure = "Check the camera's latency_ms in the profile, or calibrate it."
        yield Finding("delay", "bad" if least_s >= _BAD_DELAY_S else "warning", f"{text} {cure}")


def _clock(name: str, header: RunHeader) -> Iterator[Finding]:
    clock = header.timing.clocks[name]
    if not clock.knots and header.manifest.origin == "recorded":
        yield Finding("clock", "note", f"The clock of {name} is of no use, so its times are those of arrival.")
    if clock.jitter_ns > _WORST_JITTER_NS:
        text = f"The times of {name} are uncertain by {clock.jitter_ns / NS_PER_MS:.0f} ms, as it delivers unevenly."
        yield Finding("clock", "warning", text)
    for (before_ns, offset_ns), (arrival_ns, next_offset_ns) in pairwise(clock.knots):
        at_s, jump_s = (arrival_ns - header.timing.origin_ns) / NS_PER_S, abs(next_offset_ns - offset_ns) / NS_PER_S
        # A device's very first stamps are often off.
        if before_ns == arrival_ns and jump_s >= 0.01 and at_s >= 1:
            text = f"The clock of {name} jumped by {jump_s:,.2f} s. The run's times make up for it."
            yield Finding("clock", "note", text, at_s, at_s)
