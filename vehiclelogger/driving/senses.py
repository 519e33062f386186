"""What a model takes besides its forward camera. The car, the gate and training all make those inputs here."""

import heapq
from collections.abc import Iterator
from operator import attrgetter
from typing import Protocol

import numpy as np

from vehiclelogger.driving.bundle import ROUTE_MAP, Inputs, ModelSpec
from vehiclelogger.driving.preprocess import Preprocessor
from vehiclelogger.navigation.route import Route
from vehiclelogger.navigation.route_map import RouteMap
from vehiclelogger.runs.align import MAX_GAP_NS
from vehiclelogger.runs.manifest import SIGNALS_TRACK
from vehiclelogger.runs.messages import ROUTE_STREAM, Fix, Message, Picture, Record, Samples
from vehiclelogger.runs.reader import Run

_Timed = Fix | Picture | Record


class Sensing(Protocol):
    def at(self, time_ns: int) -> Inputs: ...


class Senses:
    """Keeps the latest of each. What is missing or stale is NaN for a signal, and black for a picture."""

    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self._preprocess = {camera.name: Preprocessor(spec.preprocessing, camera) for camera in spec.other_cameras}
        self._pictures: dict[str, Picture] = {}
        self._values: dict[str, tuple[int, float]] = {}
        self._map = RouteMap(spec.route_map) if spec.route_map else None

    def observe(self, message: Message) -> None:
        """It ignores what the model does not take."""
        match message:
            case Samples() if len(message):
                self._values[message.stream] = int(message.time_ns[-1]), float(message.values[-1])
            case Picture() if message.camera in self._preprocess:
                self._pictures[message.camera] = message
            case Fix() if self._map:
                self._map.observe(message)
            case Record() if self._map and message.stream == ROUTE_STREAM:
                self._map.follow(Route.of(message))

    def at(self, time_ns: int) -> Inputs:
        inputs = self._spec.blank_inputs()
        for camera in self._spec.other_cameras:
            if (picture := self._pictures.get(camera.name)) and abs(time_ns - picture.time_ns) <= MAX_GAP_NS:
                inputs[camera.stream] = self._preprocess[camera.name](picture.frame)
        for name in self._spec.signals:
            if name in self._values and abs(time_ns - self._values[name][0]) <= MAX_GAP_NS:
                inputs[name][0] = self._values[name][1]
        if self._map:
            inputs[ROUTE_MAP] = self._map.draw(time_ns)
        return inputs


class RecordedSenses:
    """The inputs that a model would have had in a run, or from a start to an end in it. Ask in order of time."""

    def __init__(self, spec: ModelSpec, run: Run, *span_ns: int) -> None:
        self._senses = Senses(spec)
        stored = run.manifest.stream_counts()
        names = [name for name in spec.signals if name in stored]
        self._signals = run.signals(names) if names else {}
        span_ns = (span_ns[0] - MAX_GAP_NS, *span_ns[1:]) if span_ns else ()
        cameras = [
            run.pictures(each.name, *span_ns) for each in spec.other_cameras if each.name in run.manifest.cameras
        ]
        navigation = _navigation(run) if spec.route_map else []
        self._messages: Iterator[_Timed] = heapq.merge(*navigation, *cameras, key=attrgetter("time_ns"))
        self._next = next(self._messages, None)
        self._last: tuple[int, Inputs] | None = None

    def at(self, time_ns: int) -> Inputs:
        if self._last and self._last[0] == time_ns:
            return self._last[1]
        while self._next and self._next.time_ns <= time_ns:
            self._senses.observe(self._next)
            self._next = next(self._messages, None)
        for name, (times_ns, values) in self._signals.items():
            end = int(np.searchsorted(times_ns, time_ns, side="right"))
            self._senses.observe(Samples(name, "", times_ns[:end], times_ns[:end], values[:end]))
        self._last = time_ns, self._senses.at(time_ns)
        return self._last[1]


def _navigation(run: Run) -> list[list[Record] | list[Fix]]:
    """The routes that the driver chose, or in a run with none the track driven; and the fixes."""
    files, fixes = run.files(SIGNALS_TRACK), run.gps()
    routes = [item for file in files for item in run.read_file(file, {ROUTE_STREAM}) if isinstance(item, Record)]
    if not routes and (driven := Route.driven(fixes)):
        routes = [driven.record(fixes[0].time_ns)]
    return [routes, fixes]
