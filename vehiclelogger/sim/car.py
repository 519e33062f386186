"""The simulated car, as a source for the recorder."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING
from uuid import uuid4

import can

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.errors import FleetloopError
from vehiclelogger.profile import Profile
from vehiclelogger.runs.calibration import Calibration
from vehiclelogger.runs.messages import CAMERA_PREFIX, Message, Picture
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.sim.camera import Pinhole
from vehiclelogger.sim.chance import generator
from vehiclelogger.sim.chassis import Chassis, Grip
from vehiclelogger.sim.clocks import Delivery, Sensed, SensorClocks
from vehiclelogger.sim.receiver import FIX_PERIOD_NS, Receiver
from vehiclelogger.sim.safety_driver import SafetyDriver
from vehiclelogger.sim.scene import CountryRoad, Scene
from vehiclelogger.sim.specification import BUS, simulated_profile
from vehiclelogger.sim.world import STEP_NS, World
from vehiclelogger.sources.base import EndOfSource
from vehiclelogger.sources.can import CanSource
from vehiclelogger.sources.gnss import GnssSource
from vehiclelogger.sources.stepped import START_NS, SteppedSource
from vehiclelogger.units import NS_PER_MS, NS_PER_S

if TYPE_CHECKING:
    from vehiclelogger.driving.autopilot import Autopilot

PICTURE_PERIOD_NS = 50 * NS_PER_MS
_STEER_LIFE_NS = 250 * NS_PER_MS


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
        scene: Scene | None = None,
        profile: Profile | None = None,
    ) -> None:
        super().__init__("simulator", realtime=realtime)
        if seconds is not None and not 0 < seconds < math.inf:
            raise FleetloopError(f"A simulated drive cannot last {seconds} s. Give a length above 0.")
        self.scene = scene or CountryRoad(seed, camera)
        self.world, self.drive_id = self.scene.world, self.scene.drive_id
        self.grip = Grip()
        """Set it to take over from a command, as the safety driver does."""
        self.start_utc_ns = int(time.time()) * NS_PER_S
        cameras = {name: each.calibration for name, each in self.scene.cameras.items()}
        self.calibration = Calibration(measured_on=datetime.now(UTC).date(), cameras=cameras)
        # Virtual channels are shared by the whole process, and cars must not hear each other.
        section = simulated_profile().can[BUS].model_copy(update={"channel": f"simulated-{uuid4()}"})
        self.profile = profile or simulated_profile().model_copy(update={"can": {BUS: section}})
        self._end_ns = math.inf if seconds is None else round(seconds * NS_PER_S)
        self._chassis = Chassis()
        self._driven: tuple[Autopilot, SafetyDriver] | None = None
        self._receiver = Receiver(seed)
        assert self.profile.gnss is not None
        self._can_source = CanSource(BUS, self.profile.can[BUS], self.clock)
        self._gnss_source = GnssSource(self.profile.gnss, self.clock, connect=lambda: self._receiver)
        clocks = clocks or SensorClocks()
        by_name = {
            **{CAMERA_PREFIX + name: clocks.camera for name in cameras},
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
        self._command_ends_ns = 0 if angle_rad is None else self.now_ns + _STEER_LIFE_NS

    @contextmanager
    def ticking(self, autopilot: "Autopilot", *, arms: bool) -> Iterator[None]:
        """Give the autopilot a tick at each step. It reaches the car through the bus alone, as it would a real one."""
        if not isinstance(self.world, World):
            raise FleetloopError("The safety driver knows only the country road. Drive there.")
        self._driven = driven = autopilot, SafetyDriver(self.world, arms=arms)
        try:
            yield
        finally:
            if self._driven is driven:
                self._driven = None

    def step(self) -> Sequence[Message]:
        """One picture, and the signals from its moment until the next one's."""
        world = self.world
        if world.time_ns >= self._end_ns:
            raise EndOfSource
        messages = self.scene.notes(self.now_ns)
        sensed: list[Sensed] = [
            Picture(name, CAMERA_PREFIX + name, self.now_ns, self.now_ns, from_rgb(pixels))
            for name, pixels in self.scene.pictures().items()
        ]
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
    def _is_steered_by_script(self) -> bool:
        return self.now_ns < self._command_ends_ns

    def _exchange_frames(self) -> None:
        assert self._bus is not None
        chassis, time_ns, driven = self._chassis, self.world.time_ns, self._driven
        grip = (driven and driven[1].watch(driven[0])) or self.grip
        chassis.tend(time_ns, grip)
        steered = chassis.is_commanded or self._is_steered_by_script or self.scene.is_pushed
        for frame in chassis.broadcast(time_ns, self.scene.readings(), grip, steered=steered):
            self._bus.send(frame)
        if driven:
            driven[0].tick()
        while (heard := self._bus.recv(0)) is not None:
            chassis.hear(heard, time_ns)
        chassis.tend(time_ns, grip)

    def _advance(self) -> None:
        controls = self._chassis.controls(self.scene.controls())
        self.world.step(controls._replace(steering_rad=self._command_rad) if self._is_steered_by_script else controls)
        self.now_ns = START_NS + self.world.time_ns
