"""One stream from its copies: 802.1CB's vector recovery, followed by a buffer that restores the order.

The history holds a fingerprint of each packet where the standard holds a bit. A talker that starts counting afresh is
so told from a copy at once, where the standard would discard its packets until the reset timer ran out.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.tsn import avtp
from vehiclelogger.tsn.packets import NO_COUNTER, Column, Packets
from vehiclelogger.units import NS_PER_MS, NS_PER_S

WAIT_NS = 100 * NS_PER_MS
"""How long the packets after a gap wait for it to be filled."""
HISTORY = 2**14
RESET_NS = 2 * NS_PER_S

_MAX_RESTARTS = 4
"""In one batch. A counter that repeats itself more often says nothing, and the order of arrival stands."""
_NEVER = -(2**62)
_MIX = 0x2545F4914F6CDD1D


@dataclass(frozen=True, eq=False)
class Released:
    packets: Packets
    follows_gap: NDArray[np.bool_]
    is_late: bool = False
    """Whether the packets that follow them were released long ago."""


class Recovery:
    def __init__(self, counts: Counter[str]) -> None:
        self._counts = counts
        self._fingerprints = np.zeros(HISTORY, np.int64)
        self._taken = np.full(HISTORY, _NEVER)
        self._heard = 0
        self._accepted_ns = _NEVER
        self._previous: tuple[int, int] | None = None
        """The place and the AVTP sequence number of the last packet released."""
        self._held, self._held_places = Packets.none(), np.empty(0, np.int64)

    def accept(self, packets: Packets) -> list[Released]:
        """Take packets in order of arrival. `release` gives them, unless they are late or the talker has restarted."""
        packets, places = self._without_copies(packets)
        released = []
        for _ in range(_MAX_RESTARTS):
            stop = self._restart_in(places)
            released += self._hold(packets[:stop], places[:stop])
            if stop == len(packets):
                return released
            released += self.release(None)
            self._counts["restarts"] += 1
            self._taken[:], self._previous = _NEVER, None
            packets, places = packets[stop:], places[stop:]
        return [*released, Released(packets, np.diff(avtp.sequence_numbers(packets), prepend=-1) % 256 != 1)]

    def release(self, now_ns: int | None) -> list[Released]:
        """The packets that need wait no longer, in the talker's order. With None, all of them."""
        packets, places = self._held, self._held_places
        if not len(packets):
            return []
        sequence = avtp.sequence_numbers(packets)
        before = self._previous or (places[0] - 1, sequence[0] - 1)
        missing = places - np.append(before[0], places[:-1]) - 1
        if missing.any():
            # Streams may share the outer counter. Then it disagrees with their own, which is the one that tells.
            own = (sequence - np.append(before[1], sequence[:-1]) - 1) % 256
            missing = np.where(missing % 256 == own, missing, own)
        follows_gap = missing > 0
        follows_gap[0] |= self._previous is None
        # A packet was sent before any that follow it had arrived, however late its own copy came.
        time_ns = np.minimum.accumulate(packets.time_ns[::-1])[::-1]
        waiting = np.flatnonzero(follows_gap & (now_ns is not None and time_ns > now_ns - WAIT_NS))
        stop = int(waiting[0]) if len(waiting) else len(packets)
        self._held, self._held_places = packets[stop:] if len(waiting) else Packets.none(), places[stop:]
        if not stop:
            return []
        self._previous = int(places[stop - 1]), int(sequence[stop - 1])
        self._counts["lost"] += int(missing[:stop].sum())
        return [Released(replace(packets, time_ns=time_ns)[:stop], follows_gap[:stop])]

    def _without_copies(self, packets: Packets) -> tuple[Packets, Column]:
        """Also each packet's place in the stream: its sequence number, unwrapped."""
        has_counter = bool((packets.counter != NO_COUNTER).all())
        counter, period = (packets.counter, 2**16) if has_counter else (avtp.sequence_numbers(packets), 2**8)
        places = self._heard + avtp.nearest(counter - np.append(self._heard, counter[:-1]), period).cumsum()
        self._heard = int(places[-1])
        if packets.time_ns[0] - self._accepted_ns > RESET_NS:
            self._fingerprints[:] = 0
        # The bytes after the stream id hold a stamp, if there is one, and the last bytes are data.
        stamp_at = np.minimum(packets.start + 12, packets.end - 12)
        fingerprints = places
        for at in (stamp_at, stamp_at + 4, np.minimum(stamp_at + 12, packets.end - 8), packets.end - 8):
            fingerprints = fingerprints * _MIX + packets.items(at, "i8")
        rows = np.flatnonzero(self._fingerprints[places % HISTORY] != fingerprints)
        if not _is_rising(places[rows]):
            rows = rows[np.sort(np.unique(fingerprints[rows], return_index=True)[1])]
        self._counts["duplicate"] += len(packets) - len(rows)
        self._counts["received"] += len(rows)
        if len(rows) < len(packets):
            packets, places, fingerprints = packets[rows], places[rows], fingerprints[rows]
        self._fingerprints[places % HISTORY] = fingerprints
        self._accepted_ns = int(packets.time_ns.max(initial=self._accepted_ns))
        return packets, places

    def _restart_in(self, places: Column) -> int:
        """The first new packet that bears a used number, or one far from the last. Failing that, the end."""
        if not len(places):
            return 0
        latest = self._held_places[-1] if len(self._held) else self._previous[0] if self._previous else places[0]
        is_restart = self._taken[places % HISTORY] == places
        is_restart |= np.abs(places - np.append(latest, places[:-1])) >= HISTORY
        if not _is_rising(places):
            order = np.argsort(places, kind="stable")
            is_restart[order[1:][np.diff(places[order]) == 0]] = True
        return int(is_restart.argmax()) if is_restart.any() else len(places)

    def _hold(self, packets: Packets, places: Column) -> list[Released]:
        self._taken[places % HISTORY] = places
        late = []
        if self._previous and (is_late := places <= self._previous[0]).any():
            late = [Released(packets[is_late], is_late[is_late], is_late=True)]
            self._counts["late"] += len(late[0].packets)
            packets, places = packets[~is_late], places[~is_late]
        self._held, self._held_places = Packets.join([self._held, packets]), np.append(self._held_places, places)
        if not _is_rising(self._held_places):
            order = np.argsort(self._held_places)
            self._held, self._held_places = self._held[order], self._held_places[order]
        return late


def _is_rising(places: Column) -> bool:
    return bool((places[1:] > places[:-1]).all())
