"""Following the stages' progress lines while they are written."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from pipelines.outputs import Progress

Curve = dict[str, list[tuple[int, float]]]


class ProgressReader:
    def __init__(self, path: Path, curve: Curve) -> None:
        """`curve` is an earlier attempt's, which this one goes on from."""
        self._path = path
        self._offset = 0
        self._first: tuple[Progress, float] | None = None
        self.seconds_left: float | None = None
        """Of the current stage, at its pace so far."""
        self.curve = dict(curve)

    def read(self) -> list[Progress]:
        """The whole lines that are new."""
        lines = list(self._new_lines())
        for line in lines:
            for name, value in line.metrics.items():
                if math.isfinite(value):
                    earlier = [point for point in self.curve.get(name, ()) if point[0] < line.done]
                    self.curve[name] = [*earlier, (line.done, value)]
        if lines:
            self._estimate(lines[-1], time.monotonic())
        return lines

    def _new_lines(self) -> Iterator[Progress]:
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                self._offset += len(line)
                # A loss that is not a number is written as null. The stage says so itself when it gives up.
                with suppress(ValidationError):
                    yield Progress.model_validate_json(line)

    def _estimate(self, line: Progress, now_s: float) -> None:
        if self._first is None or (self._first[0].stage, self._first[0].total) != (line.stage, line.total):
            self._first = line, now_s
        first, since_s = self._first
        done = line.done - first.done
        self.seconds_left = (now_s - since_s) / done * (line.total - line.done) if done > 0 else None
