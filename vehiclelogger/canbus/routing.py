"""Sorts a batch of frames by the messages of a DBC."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.canbus import j1939
from vehiclelogger.canbus.frames import CanFrames, Flag
from vehiclelogger.canbus.layouts import MAX_EXTENDED_ID, MAX_STANDARD_ID

if TYPE_CHECKING:
    from cantools.database.can import Database, Message

_KIND = np.uint8(Flag.EXTENDED | Flag.REMOTE | Flag.ERROR)
_EXTENDED = int(Flag.EXTENDED)

_Routed = Iterator[tuple["Message", NDArray[np.intp]]]


class Router:
    def __init__(self, database: "Database", messages: Sequence["Message"], bus: int) -> None:
        self._bus = bus
        standard: dict[int, list[Message]] = {}
        extended: dict[int, list[Message]] = {}
        for message in messages:
            if message.protocol != "j1939" and message.frame_id <= MAX_EXTENDED_ID:
                (extended if message.is_extended_frame else standard).setdefault(message.frame_id, []).append(message)
        # Where a DBC describes a group for several senders, each message leaves the others' frames to them.
        self._other_senders: dict[Message, list[int]] = {}
        groups: dict[int, list[Message]] = {}
        wanted = set(messages)
        for number, siblings in _parameter_groups(database).items():
            senders = {sibling.frame_id & j1939.SOURCE_ADDRESS for sibling in siblings}
            for message in wanted.intersection(siblings):
                groups.setdefault(number, []).append(message)
                self._other_senders[message] = list(senders - {message.frame_id & j1939.SOURCE_ADDRESS})
        self._standard, self._extended, self._groups = _Table(standard), _Table(extended), _Table(groups)
        # With only 2,048 standard ids, looking one up is quicker than searching for it. The last entry is for no id.
        self._standard_slots = self._standard.slots(np.arange(MAX_STANDARD_ID + 2, dtype=np.uint32))

    def route(self, frames: CanFrames) -> _Routed:
        """Each message that has frames in the batch, with their rows in ascending order."""
        kind, on_bus = frames.flags & _KIND, frames.bus == self._bus
        if self._standard.messages:
            slots = self._standard_slots.take(frames.id, mode="clip")
            slots *= on_bus & (kind == 0)
            yield from self._standard.split(slots)
        if self._extended.messages or self._groups.messages:
            rows = (on_bus & (kind == _EXTENDED)).nonzero()[0]
            yield from ((message, rows.take(chosen)) for message, chosen in self._route_extended(frames.id.take(rows)))

    def _route_extended(self, ids: NDArray[np.uint32]) -> _Routed:
        if self._extended.messages:
            yield from self._extended.split(self._extended.slots(ids))
        if self._groups.messages:
            for message, rows in self._groups.split(self._groups.slots(j1939.group_numbers(ids))):
                if others := self._other_senders[message]:
                    rows = rows[~np.isin(ids[rows] & j1939.SOURCE_ADDRESS, others)]
                if len(rows):
                    yield message, rows


class _Table:
    """Gives each key a slot, from 1 up. Slot 0 is for frames that nobody wants."""

    def __init__(self, by_key: dict[int, list["Message"]]) -> None:
        self.messages = [by_key[key] for key in sorted(by_key)]
        self._keys = np.array([*sorted(by_key), 2**32 - 1], np.uint32)
        # NumPy sorts integers of up to 16 bits by radix.
        self._slots = np.array([*range(1, len(by_key) + 1), 0], np.min_scalar_type(len(by_key)))

    def slots(self, keys: NDArray[np.uint32]) -> NDArray[Any]:
        places = self._keys.searchsorted(keys)
        slots: NDArray[Any] = self._slots.take(places) * (self._keys.take(places) == keys)
        return slots

    def split(self, slots: NDArray[Any]) -> _Routed:
        rows = (slots != 0).nonzero()[0]
        slots = slots.take(rows)
        order = slots.argsort(kind="stable")
        rows = rows.take(order)
        ends = slots.searchsorted(self._slots[:-1], side="right", sorter=order).tolist()
        for messages, start, end in zip(self.messages, [0, *ends], ends, strict=False):
            if start < end:
                yield from ((message, rows[start:end]) for message in messages)


def _parameter_groups(database: "Database") -> dict[int, list["Message"]]:
    messages = [message for message in database.messages if message.protocol == "j1939"]
    numbers = j1939.group_numbers(np.array([message.frame_id for message in messages], np.uint32)).tolist()
    groups: dict[int, list[Message]] = {}
    for number, message in zip(numbers, messages, strict=True):
        groups.setdefault(number, []).append(message)
    return groups
