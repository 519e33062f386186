"""Bus numbers for the channels that logs name."""

from collections.abc import Mapping

from vehiclelogger.canbus.channels import bus_number
from vehiclelogger.errors import FleetloopError

MAX_BUSES = 256


class BusNumbers:
    """`can1` is bus 1. A channel such as `chassis` takes the lowest free number, so that two of them never mix."""

    def __init__(self, from_profile: Mapping[str, int] | None = None) -> None:
        self._numbers = dict(from_profile or {})
        self.chosen: dict[str, int] = {}
        """The channels whose number does not follow from their name."""

    def of(self, channel: str) -> int:
        if channel not in self._numbers:
            number = bus_number(channel)
            if not channel[-1:].isdigit() or number >= MAX_BUSES or number in self.chosen.values():
                number = self.chosen[channel] = self._lowest_free()
            self._numbers[channel] = number
        return self._numbers[channel]

    def _lowest_free(self) -> int:
        free = set(range(MAX_BUSES)) - set(self._numbers.values())
        if not free:
            raise FleetloopError(f"The logs name more than {MAX_BUSES} CAN channels. Import fewer of them at once.")
        return min(free)
