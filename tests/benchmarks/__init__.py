"""Side-by-side measurements, run with `./dev bench`.

Each public module here has `BENCHMARKS`, a dict from a benchmark's name to a function that takes a scratch folder and
returns a `Result`, or raises `NotRunError`.
"""

import time
from dataclasses import dataclass, field


class NotRunError(Exception):
    """This machine lacks what the benchmark measures."""


@dataclass(frozen=True)
class Result:
    ours: float
    baseline: float
    unit: str
    higher_is_better: bool
    target: float
    details: dict = field(default_factory=dict)

    @property
    def ratio(self):
        """Above 1 means that we are ahead."""
        return self.ours / self.baseline if self.higher_is_better else self.baseline / self.ours


def best_seconds(work, repeats=3, clock=time.perf_counter):
    """The fastest of some runs, which is the one least disturbed by the rest of the machine."""
    durations = []
    for _ in range(repeats):
        start = clock()
        work()
        durations.append(clock() - start)
    return min(durations)
