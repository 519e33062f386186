"""Passes the receiver's time from the logger to the car's other processes."""

from vehiclelogger.home import CarHome
from vehiclelogger.runs.messages import Fix, Message
from vehiclelogger.sync.trusted_time import TrustedTime
from vehiclelogger.units import NS_PER_S

_SAVE_EVERY_NS = 60 * NS_PER_S
_JUMP_NS = 5 * NS_PER_S


class GnssTime:
    """`observe` runs in a source's thread, so it leaves the disk to `tend`."""

    def __init__(self, home: CarHome) -> None:
        self._clock = TrustedTime(home)
        self._heard: tuple[int, int] | None = None
        self._saved: tuple[int, int] | None = None

    def observe(self, message: Message) -> None:
        if isinstance(message, Fix) and message.utc_ns is not None:
            self._heard = message.time_ns, message.utc_ns - message.time_ns

    def tend(self) -> None:
        heard, saved = self._heard, self._saved
        if heard and (not saved or heard[0] - saved[0] > _SAVE_EVERY_NS or abs(heard[1] - saved[1]) > _JUMP_NS):
            self._saved = heard
            self._clock.note_fix(*heard)
