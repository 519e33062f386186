"""The mappings from each device's clock to run time, and from run time to UTC."""

from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from pydantic import Field

from vehiclelogger.runs.manifest import Document, Nanoseconds, Text
from vehiclelogger.units import NS_PER_S

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Times: TypeAlias = "NDArray[np.int64]"

MAX_DELAY_NS = 5 * NS_PER_S


class ClockMap(Document):
    """Moves one device's stamps onto the logger's clock."""

    latency_ns: Nanoseconds = 0
    """The least time from an event to its arrival."""
    knots: tuple[tuple[Nanoseconds, Nanoseconds], ...] = ()
    """(arrival, offset to add to a stamp), joined by straight lines. They are keyed by arrival because a device's
    clock may jump back. With no knots, arrival times stand as they are."""
    jitter_ns: Nanoseconds = 0
    """The typical wait beyond the latency of a second's fastest message: a measure of how good the fit is."""

    def logger_time(self, time_ns: Times, stamp_ns: Times) -> Times:
        import numpy as np  # `vehiclelogger status` reads these documents, and would spend a third of its time on it.

        if not self.knots:
            return time_ns - self.latency_ns
        arrivals, offsets = np.array(self.knots, np.int64).T
        # Offsets reach 1e18, where a float has no nanoseconds left: only the change since a knot is a float.
        slopes = np.append(np.diff(offsets) / np.maximum(np.diff(arrivals), 1), 0.0)
        knot = np.maximum(np.searchsorted(arrivals, time_ns, side="right") - 1, 0)
        drift = np.rint(slopes[knot] * np.maximum(time_ns - arrivals[knot], 0)).astype(np.int64)
        mapped: Times = stamp_ns + offsets[knot] + drift
        # A stamp that puts an event after its arrival, or long before, is wrong: the arrival is then the better guess.
        plausible = (mapped <= time_ns) & (mapped >= time_ns - MAX_DELAY_NS)
        return np.where(plausible, mapped, time_ns) - self.latency_ns


class Utc(Document):
    start_ns: Nanoseconds
    """UTC at run time 0."""
    source: Literal["gnss", "gptp", "system", "log"]
    drift: Annotated[float, Field(gt=-1, lt=1)] = 0.0
    """How much faster UTC runs than run time, whose crystal is good to some tens of parts in a million."""

    def at(self, run_time_ns: Times) -> Times:
        gain_ns: Times = (run_time_ns * self.drift).round().astype("int64")
        return self.start_ns + run_time_ns + gain_ns


class Timing(Document):
    origin_ns: Nanoseconds
    """The logger's clock at run time 0."""
    clocks: dict[Text, ClockMap] = {}
    utc: Utc | None = None

    def run_times(self, clock: str, time_ns: Times, stamp_ns: Times) -> Times:
        return self.clocks.get(clock, _AS_ARRIVED).logger_time(time_ns, stamp_ns) - self.origin_ns


_AS_ARRIVED = ClockMap()
