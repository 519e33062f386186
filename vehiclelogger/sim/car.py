"""The simulated car, as a source for the recorder."""

import math
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from uuid import UUID, uuid4

import can

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.calibration import Calibration
from vehiclelogger.runs.messages import CAMERA_PREFIX, Event, Message, Picture
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.sim.camera import Pinhole
from vehiclelogger.sim.chance import generator
from vehiclelogger.sim.chassis import ChassisCodec
from vehiclelogger.sim.clocks import Delivery, Sensed, SensorClocks
from vehiclelogger.sim.driver import Driver
from vehiclelogger.sim.receiver import FIX_PERIOD_NS, Receiver
from vehiclelogger.sim.render import Renderer
from vehiclelogger.sim.specification import BUS, CAMERA, simulated_profile
from vehiclelogger.sim.world import STEP_NS, World
from vehiclelogger.sources.base import EndOfSource
from vehiclelogger.sources.can import CanSource
from vehiclelogger.sources.gnss import GnssSource
from vehiclelogger.sources.stepped import START_NS, SteppedSource
from vehiclelogger.units import NS_PER_MS, NS_PER_S

PICTURE_PERIOD_NS = 50 * NS_PER_MS
COMMAND_LIFE_NS = 250 * NS_PER_MS
OFF_ROAD_M = 6.0


class SimulatedCar(SteppedSource):
    """Its CAN frames and NMEA sentences reach the recorder through the sources that a real car's do."""

    def __init__(
        self,
        *,
        seed: int,
        seconds: float | None = None,
        realtime: bool = True,
        camera: Pinhole | None = None,
        clocks: SensorClocks | None = None,
    ) -> None:
        super().__init__("simulator", realtime=realtime)
        if seconds is not None and not 0 < seconds < math.inf:
            raise FleetloopError(f"A simulated drive cannot last {seconds} s. Give a length above 0.")
        camera = camera or Pinhole()
        self.world = World(seed)
        self.drive_id = UUID(bytes=generator(seed, "drive").bytes(16), version=4)
        """The same for every drive with this seed, which keeps one road in one dataset split."""
        self.start_utc_ns = int(time.time()) * NS_PER_S
        self.calibration = Calibration(measured_on=datetime.now(UTC).date(), cameras={CAMERA: camera.calibration})
        # Virtual channels are shared by the whole process, and cars must not hear each other.
        section = simulated_profile().can[BUS].model_copy(update={"channel": f"simulated-{uuid4()}"})
        self.profile = simulated_profile().model_copy(update={"can": {BUS: section}})
        self._end_ns = math.inf if seconds is None else round(seconds * NS_PER_S)
        self._driver = Driver(seed)
        self._renderer = Renderer(seed, self.world.road, camera)
        self._codec = ChassisCodec()
        self._receiver = Receiver(seed)
        assert self.profile.gnss is not None
        self._can_source = CanSource(BUS, section, self.clock)
        self._gnss_source = GnssSource(self.profile.gnss, self.clock, connect=lambda: self._receiver)
        clocks = clocks or SensorClocks()
        by_name = {
            CAMERA_PREFIX + CAMERA: clocks.camera,
            self._gnss_source.name: clocks.gnss,
            self._can_source.name: clocks.can,
        }
        self.latencies_ns = {name: clock.latency_ns for name, clock in by_name.items()}
        """What a profile would state, by the name of the clock."""
        self._deliveries = {name: Delivery(clock, generator(seed, name)) for name, clock in by_name.items()}
        self._bus: can.BusABC | None = None
        self._command_rad, self._command_ends_ns = 0.0, 0

    def open(self) -> None:
        section = self.profile.can[BUS]
        self._bus = can.Bus(section.channel, section.interface, ignore_config=True, preserve_timestamps=True)
        self._can_source.open()
        self._gnss_source.open()

    def close(self) -> None:
        self._gnss_source.close()
        self._can_source.close()
        bus, self._bus = self._bus, None
        if bus:
            bus.shutdown()

    def steer(self, angle_rad: float | None) -> None:
        """Steer in place of the driver, left positive, until the command lapses or None hands the wheel back."""
        if angle_rad is not None and not math.isfinite(angle_rad):
            raise FleetloopError(f"The simulated car cannot steer by {angle_rad}. Give an angle in radians.")
        self._command_rad = angle_rad or 0.0
        self._command_ends_ns = 0 if angle_rad is None else self.now_ns + COMMAND_LIFE_NS

    def step(self) -> Sequence[Message]:
        """One picture, and the signals from its moment until the next one's."""
        world = self.world
        if world.time_ns >= self._end_ns:
            raise EndOfSource
        messages: list[Message] = []
        if abs(world.lane.offset_m) > OFF_ROAD_M:
            world.recentre()
            messages.append(Event(self.now_ns, "intervention", "The car left the road and was put back in its lane."))
        frame = from_rgb(self._renderer.render(world.car.pose, world.lane.station_m))
        sensed: list[Sensed] = [Picture(CAMERA, CAMERA_PREFIX + CAMERA, self.now_ns, self.now_ns, frame)]
        if world.time_ns % FIX_PERIOD_NS == 0:
            self._receiver.take_fix(world.time_s, self.start_utc_ns + world.time_ns, world.car)
        sensed += self._gnss_source.read(0)
        batches: list[CanFrames] = []
        for _ in range(PICTURE_PERIOD_NS // STEP_NS):
            self._exchange_frames()
            batches += self._can_source.read(0)
            self._advance()
        for message in (*sensed, CanFrames.join(batches)):
            self._deliveries[message.clock].send(message)
        return [*messages, *(item for delivery in self._deliveries.values() for item in delivery.arrived(self.now_ns))]

    @property
    def _is_commanded(self) -> bool:
        return self.now_ns < self._command_ends_ns

    def _exchange_frames(self) -> None:
        assert self._bus is not None
        while (frame := self._bus.recv(0)) is not None:
            if command := self._codec.accept_command(frame):
                enabled, angle_rad = command
                self.steer(angle_rad if enabled else None)
        for frame in self._codec.broadcast(self.world.time_ns, self.world.car, commanded=self._is_commanded):
            self._bus.send(frame)

    def _advance(self) -> None:
        controls = self._driver.controls(self.world)
        self.world.step(controls._replace(steering_rad=self._command_rad) if self._is_commanded else controls)
        self.now_ns = START_NS + self.world.time_ns
