"""From what was seen to what is wrong, in plain sentences."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, pairwise

from django.utils.text import get_text_list

from fleet.quality.evidence import Seen
from fleet.quality.findings import Finding, Severity
from fleet.quality.signal_checks import GAP_S, SHORTEST_HOLD_S
from fleet.quality.spans import Span, clusters, joined, shared_s, within, without
from fleet.quality.timeline import Timeline
from fleet.quality.video_checks import SHORTEST_FREEZE_S
from fleet.runs.templatetags.formats import duration
from vehiclelogger.runs.messages import CAMERA_PREFIX, EVENT_STREAM, GPS_STREAM
from vehiclelogger.units import NORMALISED

_BAD_S = 10.0
_FEW_FRAMES_S = 0.25
_SHORTEST_BLINDNESS_S = 2.5
_NEARBY_S = 5.0
# Devices start and stop one after the other.
_START_UP_S = 5.0


@dataclass(frozen=True)
class _Stuck:
    """A signal is stuck if it keeps one value in a range for some seconds, during which something else is so."""

    signal: str
    least: float
    most: float
    witness: Seen
    seconds: float


_STUCK = (
    _Stuck("steering", -math.inf, math.inf, Seen.MOVING, 20),
    _Stuck("speed", -math.inf, math.inf, Seen.BELIED, 3),
    _Stuck("speed", -math.inf, math.inf, Seen.LEAP, 0),
    # A pedal that is not pressed often reads a little above 0, and one that is floored reads 1.
    _Stuck("throttle", 0.3, 0.99, Seen.MOVING, 60),
    _Stuck("throttle", 0.3, math.inf, Seen.RESTING, 20),
    _Stuck("brake", 0.3, math.inf, Seen.MOVING, 120),
)
_WHILE = {
    Seen.MOVING: "while the car moves",
    Seen.RESTING: "while the car stands",
    Seen.BELIED: "while GPS says otherwise",
    Seen.LEAP: "and then leaps to another",
}


def judge(timeline: Timeline, problems: Mapping[str, str]) -> list[Finding]:
    """`problems` says, by path, why a file cannot be read."""
    findings = [*_unchecked(timeline, problems), *_gaps(timeline), *_stuck(timeline), *_jumps(timeline)]
    for camera in timeline.cameras:
        findings += [*_dropped(timeline, camera), *_pictures(timeline, camera)]
    return findings


def _at(span: Span, kind: str, severity: Severity, text: str) -> Finding:
    return Finding(kind, severity, text, round(max(span.start_s, 0), 2), round(max(span.end_s, 0), 2))


def _by_length(length_s: float) -> Severity:
    return "bad" if length_s >= _BAD_S else "warning"


def _for(span: Span) -> str:
    return f"for {span.length_s:.1f} s" if span.length_s < _BAD_S else f"for {duration(span.length_s)}"


def _camera(stream: str) -> str:
    return f"The {stream.removeprefix(CAMERA_PREFIX)} camera"


def _unchecked(timeline: Timeline, problems: Mapping[str, str]) -> Iterator[Finding]:
    spans: defaultdict[Finding, list[Span]] = defaultdict(list)
    for file in timeline.files:
        subject = f"{_camera(file.camera)}'s video" if file.camera else "The signals"
        if file.path in problems:
            spans[Finding("unreadable", "bad", f"{subject} cannot be read.")].append(timeline.span_of(file))
        elif file.path in timeline.evidence and (failed := timeline.evidence[file.path].failed):
            text = (
                f"{subject} could not be judged, because {get_text_list(failed, 'and')} failed. See the worker's log."
            )
            spans[Finding("unchecked", "warning", text)].append(timeline.span_of(file))
    for finding, parts in spans.items():
        yield from (_at(span, finding.kind, finding.severity, finding.text) for span in joined(parts, _NEARBY_S))


def _gaps(timeline: Timeline) -> Iterator[Finding]:
    """Streams that are missing at the same time share a sentence. Pedals may be sent only when they change."""
    holes = {stream: _holes(timeline, stream) for stream in (*timeline.cameras, "steering", "speed")}
    shared: list[tuple[Span, list[str]]] = []
    for hole, stream in sorted((hole, stream) for stream, spans in holes.items() for hole in spans):
        name = f"{stream.removeprefix(CAMERA_PREFIX)} video" if stream in timeline.cameras else stream
        if shared and max(abs(hole.start_s - shared[-1][0].start_s), abs(hole.end_s - shared[-1][0].end_s)) < GAP_S:
            shared[-1][1].append(name)
        else:
            shared.append((hole, [name]))
    for hole, names in shared:
        text = f"No {get_text_list(sorted(names), 'or')} was recorded {_for(hole)}."
        yield _at(hole, "gap", _by_length(hole.length_s), text)


def _holes(timeline: Timeline, stream: str) -> list[Span]:
    if not (recorded := timeline.of(Seen.RECORDED, stream)):
        return []
    files, slack_s = [timeline.span_of(file) for file in timeline.files], max(GAP_S, 2 * recorded[0].value)
    run = Span(min(file.start_s for file in files), max(file.end_s for file in files))
    covered = joined([*recorded, *timeline.unexamined(stream)], slack_s)
    privacy = joined(timeline.of(Seen.PRIVACY, EVENT_STREAM))
    # It is the signals that tell of privacy zones.
    private = joined([*privacy, *timeline.awaiting_signals()])
    holes = []
    for hole in without([run], covered):
        is_first, is_last = hole.start_s == run.start_s, hole.end_s == run.end_s
        if (is_first or is_last) and hole.length_s < _START_UP_S:
            continue
        if is_last and timeline.header.manifest.state == "open":
            continue
        edges = [
            Span(at_s - GAP_S, at_s + GAP_S) for at_s, skip in zip(hole, (is_first, is_last), strict=False) if not skip
        ]
        # A bus sleeps while the car is switched off, and a camera's files stay in the car inside a privacy zone.
        excuse = private if stream in timeline.cameras else timeline.resting
        if not all(within(edge, excuse) for edge in edges):
            holes.append(hole)
    return holes


def _dropped(timeline: Timeline, camera: str) -> Iterator[Finding]:
    recorded = timeline.of(Seen.RECORDED, camera)
    usual_s = recorded[0].value
    between_files = [
        Span(before.end_s, after.start_s, round(pause_s / before.value))
        for before, after in pairwise(recorded)
        if 0 < before.value * 0.75 < (pause_s := after.start_s - before.end_s) <= GAP_S
    ]
    for span, drops in clusters([*timeline.of(Seen.DROPPED, camera), *between_files], _NEARBY_S):
        count = round(sum(drop.value for drop in drops))
        lost_s = count * usual_s
        is_slight = lost_s < max(_FEW_FRAMES_S, 0.02 * span.length_s)
        is_grave = lost_s >= max(_BAD_S, 0.25 * span.length_s)
        text = f"{_camera(camera)} dropped {count:,} frame{'s' if count > 1 else ''}."
        yield _at(span, "dropped", "note" if is_slight else "bad" if is_grave else "warning", text)


def _pictures(timeline: Timeline, camera: str) -> Iterator[Finding]:
    """A car that stands may face a wall or be in a dark garage, and sees the same all the time."""
    dark, blank = (joined(timeline.of(seen, camera)) for seen in (Seen.DARK, Seen.BLANK))
    parked = joined([*timeline.resting, *timeline.awaiting_signals()])
    for kind, spans, fault in (
        ("dark", dark, "is black"),
        ("blocked", blank, "shows nothing, as if the lens were blocked,"),
    ):
        for span in spans:
            if span.length_s - shared_s(span, parked) >= _SHORTEST_BLINDNESS_S:
                yield _at(span, kind, _by_length(span.length_s), f"{_camera(camera)}'s picture {fault} {_for(span)}.")
    blind = joined(Span(span.start_s - GAP_S, span.end_s + GAP_S) for span in (*dark, *blank))
    for span in without(joined(timeline.of(Seen.STILL, camera), slack_s=0.02), blind):
        # The picture's own flow ends when it freezes, so what counts is whether the car moved as it began.
        lead_in = Span(span.start_s - SHORTEST_FREEZE_S, span.end_s)
        if span.length_s >= SHORTEST_FREEZE_S and shared_s(lead_in, timeline.moving) >= SHORTEST_FREEZE_S - 0.01:
            text = f"{_camera(camera)}'s picture is frozen {_for(span)}."
            yield _at(span, "frozen", _by_length(span.length_s), text)


def _stuck(timeline: Timeline) -> Iterator[Finding]:
    witnesses = {seen: joined(timeline.of(seen, "speed")) for seen in _WHILE} | {Seen.MOVING: timeline.moving}
    told: set[tuple[str, Span]] = set()
    # A gamepad or a keyboard rests at exactly 0, and model cars are often driven at a set throttle.
    is_remote = timeline.header.manifest.vehicle.steering_unit == NORMALISED
    for rule in _STUCK:
        for value, holds in groupby(timeline.of(Seen.HELD, rule.signal), key=lambda span: span.value):
            if not rule.least <= value <= rule.most or (is_remote and (value == 0 or rule.signal == "throttle")):
                continue
            for span in joined(holds):
                is_stuck = span.length_s >= SHORTEST_HOLD_S and shared_s(span, witnesses[rule.witness]) > rule.seconds
                if is_stuck and (rule.signal, span) not in told:
                    told.add((rule.signal, span))
                    text = f"The {rule.signal} signal is stuck at one value {_for(span)}, {_WHILE[rule.witness]}."
                    yield _at(span, "stuck", "bad" if rule.signal == "steering" else "warning", text)


def _jumps(timeline: Timeline) -> Iterator[Finding]:
    for span, jumps in clusters(timeline.of(Seen.JUMP, GPS_STREAM), _NEARBY_S):
        longest_m = max(jump.value for jump in jumps)
        far = f"{longest_m:.0f} m" if longest_m < 1000 else f"{longest_m / 1000:,.1f} km"
        how = f"by {far}" if len(jumps) == 1 else f"{len(jumps)} times, by up to {far}"
        yield _at(span, "gps", "warning", f"The GPS position jumps {how}.")
