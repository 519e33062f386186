"""Which bus or camera of a run each stream feeds, and on which clock."""

from dataclasses import dataclass
from typing import Protocol

from vehiclelogger.profile import Profile
from vehiclelogger.runs.messages import CAMERA_PREFIX
from vehiclelogger.tsn.addresses import channel_name, parse_channel, stream_name
from vehiclelogger.units import NS_PER_MS

CLOCK_PREFIX = "tsn/"


@dataclass(frozen=True)
class BusRoute:
    number: int
    clock: str


@dataclass(frozen=True)
class CameraRoute:
    name: str
    clock: str


class Routes(Protocol):
    """None leaves a bus or a camera unrecorded."""

    def wants(self, stream: int) -> bool: ...

    def bus(self, stream: int, bus_id: int) -> BusRoute | None: ...

    def camera(self, stream: int) -> CameraRoute | None: ...


def stream_clock(stream: int) -> str:
    return CLOCK_PREFIX + stream_name(stream)


def unstamped(clock: str) -> str:
    """The clock of a stream's messages that bear no stamp. Among the rest, they would look like jumps."""
    return f"{clock}/arrival"


def is_talkers_clock(clock: str) -> bool:
    return clock.startswith(CLOCK_PREFIX) and not clock.endswith(unstamped(""))


class ProfileRoutes:
    def __init__(self, profile: Profile) -> None:
        self.latencies_ns: dict[str, int] = {}
        self.sensors: dict[str, int | str] = {}
        """Each sensor's bus number or camera name."""
        self._buses: dict[tuple[int, int], BusRoute] = {}
        self._cameras: dict[int, CameraRoute] = {}
        buses = {parse_channel(str(bus.channel)): (name, bus) for name, bus in profile.can.items() if bus.is_tsn}
        for (stream, bus_id), (name, bus) in buses.items():
            # A latency belongs to a clock, so buses share their talker's only while they agree on it.
            is_alike = all(other.latency_ms == bus.latency_ms for key, (_, other) in buses.items() if key[0] == stream)
            clock = stream_clock(stream) if is_alike else CLOCK_PREFIX + channel_name(stream, bus_id)
            self._buses[stream, bus_id] = BusRoute(bus.bus, self._with_latency(clock, bus.latency_ms))
            self.sensors[f"can/{name}"] = bus.bus
        for name, camera in profile.camera.items():
            if (camera_stream := camera.tsn_stream) is not None:
                clock = self._with_latency(stream_clock(camera_stream), camera.latency_ms)
                self._cameras[camera_stream] = CameraRoute(name, clock)
                self.sensors[CAMERA_PREFIX + name] = name

    def wants(self, stream: int) -> bool:
        return stream in self._cameras or any(stream == known for known, _ in self._buses)

    def bus(self, stream: int, bus_id: int) -> BusRoute | None:
        return self._buses.get((stream, bus_id))

    def camera(self, stream: int) -> CameraRoute | None:
        return self._cameras.get(stream)

    def _with_latency(self, clock: str, latency_ms: float) -> str:
        self.latencies_ns |= dict.fromkeys((clock, unstamped(clock)), round(latency_ms * NS_PER_MS))
        return clock
