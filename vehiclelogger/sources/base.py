"""The interface between a sensor and the recorder."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from vehiclelogger.runs.messages import Message

Clock = Callable[[], int]
"""Gives the logger's time in nanoseconds. It never jumps and never runs backwards."""


class EndOfSource(Exception):  # noqa: N818 - an end, like StopIteration, and no error
    """A source with a natural end, such as a replay, has reached it."""


class Source(ABC):
    """One device. When `open` or `read` raises, the recorder notes the gap, closes it and opens it again."""

    name: str

    @property
    def condition(self) -> str:
        """What a device that is connected says is wrong, such as "no fix"."""
        return ""

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def read(self, timeout_s: float) -> Sequence[Message]:
        """Return what has arrived, waiting no longer than about `timeout_s` for it."""

    @abstractmethod
    def close(self) -> None:
        """Let go of the device. It is also called after an `open` that failed."""
