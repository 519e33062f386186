"""All that was seen in a run's files, on the run's present timing."""

from collections import defaultdict
from collections.abc import Mapping

from fleet.quality.evidence import Evidence, Seen
from fleet.quality.spans import Span, joined, without
from fleet.runs.contents import run_times_ns
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import DBC_TRACK, SIGNALS_TRACK, SealedFile
from vehiclelogger.runs.messages import CAMERA_PREFIX
from vehiclelogger.units import NS_PER_S


class Timeline:
    def __init__(self, header: RunHeader, evidence: Mapping[str, Evidence]) -> None:
        """`evidence` is by path, for the files that have been examined."""
        self.header, self.evidence = header, evidence
        self.files = [file for file in header.manifest.files if file.track != DBC_TRACK]
        self._spans: defaultdict[tuple[Seen, str], list[Span]] = defaultdict(list)
        observed = [observation for each in evidence.values() for observation in each.observations]
        times_ns = run_times_ns([observation.anchor for observation in observed], header.timing).tolist()
        for observation, time_ns in zip(observed, times_ns, strict=True):
            camera = (
                observation.stream.removeprefix(CAMERA_PREFIX) if observation.stream.startswith(CAMERA_PREFIX) else None
            )
            at_s = (time_ns - (header.calibration.delay_ns(camera) if header.calibration else 0)) / NS_PER_S
            placed = (Span(at_s + start_s, at_s + end_s, value) for start_s, end_s, value in observation.spans)
            self._spans[observation.seen, observation.stream] += placed

        self.cameras = sorted(
            stream for seen, stream in self._spans if seen == Seen.RECORDED and stream.startswith(CAMERA_PREFIX)
        )
        self.resting = joined(self.of(Seen.RESTING, "speed"))
        flowing = joined(span for camera in self.cameras for span in self.of(Seen.FLOWING, camera))
        slow = without(joined(self.of(Seen.RECORDED, "speed")), joined(self.of(Seen.MOVING, "speed")))
        self.moving = joined([*self.of(Seen.MOVING, "speed"), *without(flowing, joined([*slow, *self.resting]))])

    def of(self, seen: Seen, stream: str) -> list[Span]:
        return sorted(self._spans.get((seen, stream), ()))

    def span_of(self, file: SealedFile) -> Span:
        """By arrival, which is a little after the run time of what it holds."""
        origin_ns = self.header.timing.origin_ns
        return Span((file.start_ns - origin_ns) / NS_PER_S, (file.end_ns - origin_ns) / NS_PER_S)

    def unexamined(self, stream: str) -> list[Span]:
        """The files that hold the stream, and have not arrived or could not be checked."""
        return [self.span_of(file) for file in self.files if stream in file.streams and not self._is_examined(file)]

    def awaiting_signals(self) -> list[Span]:
        """Where it is not yet known whether the car moved."""
        waiting = (file for file in self.files if file.track == SIGNALS_TRACK and file.path not in self.evidence)
        return joined(map(self.span_of, waiting))

    def _is_examined(self, file: SealedFile) -> bool:
        return file.path in self.evidence and not self.evidence[file.path].failed
