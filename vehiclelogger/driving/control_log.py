"""What a run keeps of the control loop's ticks."""

from collections.abc import Iterator, Sequence

import numpy as np

from vehiclelogger.driving.autopilot import Tick
from vehiclelogger.runs.messages import CONTROL_PREFIX, LOGGER_CLOCK, TAKEOVER, Event, Samples


def control_messages(ticks: Sequence[Tick], *, by_torque: bool) -> Iterator[Samples | Event]:
    streams: dict[str, tuple[list[int], list[float]]] = {}
    for tick in ticks:
        for name, value in _values(tick, by_torque=by_torque).items():
            times, values = streams.setdefault(name, ([], []))
            times.append(tick.time_ns)
            values.append(value)
    for name, (times, values) in streams.items():
        time_ns = np.array(times, np.int64)
        yield Samples(CONTROL_PREFIX + name, LOGGER_CLOCK, time_ns, time_ns, np.array(values, np.float64))
    for tick in ticks:
        if tick.change == "engaged":
            yield Event(tick.time_ns, "control", f"Armed: {'a test' if tick.is_test else 'the model'} steers.")
        elif tick.change:
            is_takeover = tick.change == "takeover" and not tick.is_test
            yield Event(tick.time_ns, TAKEOVER if is_takeover else "control", f"Let go: {tick.objection}.")


def _values(tick: Tick, *, by_torque: bool) -> dict[str, float]:
    if (command := tick.command) is None:
        return {"engaged": 0.0}
    values = {"engaged": 1.0, "target": tick.target_rad, "actual": tick.sensed.angle_rad, "command": command.angle_rad}
    torque = {"torque": command.torque} if by_torque else {}
    return values | tick.terms._asdict() | torque | (command.pedals._asdict() if command.pedals else {})
