"""Stretches of time, and arithmetic on lists of them that are in order."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fleet.runs.contents import Floats


class Span(NamedTuple):
    start_s: float
    end_s: float
    value: float = 0.0

    @property
    def length_s(self) -> float:
        return self.end_s - self.start_s


def where(is_so: NDArray[np.bool_], starts_s: Floats, ends_s: Floats, slack_s: float = 0.5) -> list[Span]:
    """The stretches that the chosen items cover."""
    starts_s, ends_s = starts_s[is_so], np.maximum.accumulate(ends_s[is_so])
    breaks = np.flatnonzero(starts_s[1:] - ends_s[:-1] > slack_s)
    firsts, lasts = np.append(starts_s[:1], starts_s[breaks + 1]), np.append(ends_s[breaks], ends_s[-1:])
    return list(map(Span, firsts.tolist(), lasts.tolist()))


def clusters(spans: Iterable[Span], slack_s: float) -> Iterator[tuple[Span, list[Span]]]:
    """Spans that overlap or nearly touch, each group with the span that covers it."""
    group: list[Span] = []
    end_s = -np.inf
    for span in sorted(spans):
        if group and span.start_s > end_s + slack_s:
            yield Span(group[0].start_s, end_s), group
            group = []
        group.append(span)
        end_s = max(end_s, span.end_s)
    if group:
        yield Span(group[0].start_s, end_s), group


def joined(spans: Iterable[Span], slack_s: float = 0.5) -> list[Span]:
    return [whole for whole, _ in clusters(spans, slack_s)]


def within(span: Span, others: Sequence[Span]) -> list[Span]:
    """The parts of `others`, which are joined, that lie in the span."""
    first = bisect_left(others, span.start_s, key=lambda other: other.end_s)
    last = bisect_left(others, span.end_s, key=lambda other: other.start_s)
    return [Span(max(span.start_s, other.start_s), min(span.end_s, other.end_s)) for other in others[first:last]]


def shared_s(span: Span, others: Sequence[Span]) -> float:
    return sum(part.length_s for part in within(span, others))


def without(spans: Iterable[Span], others: Sequence[Span]) -> list[Span]:
    left: list[Span] = []
    for span in spans:
        cuts = within(span, others)
        starts, ends = [span.start_s, *(cut.end_s for cut in cuts)], [*(cut.start_s for cut in cuts), span.end_s]
        left += [Span(start_s, end_s) for start_s, end_s in zip(starts, ends, strict=True) if end_s > start_s]
    return left
