"""What a recorder records from: a real car, the simulated one, or a run played again."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import UUID, uuid4

from vehiclelogger.errors import FleetloopError
from vehiclelogger.profile import Profile, Sensor
from vehiclelogger.recording.clock import boot_time_ns
from vehiclelogger.runs.calibration import Calibration
from vehiclelogger.runs.manifest import DBC_TRACK, Manifest
from vehiclelogger.runs.timing import Timing
from vehiclelogger.sources.base import Clock, Source
from vehiclelogger.sources.stepped import START_NS
from vehiclelogger.units import NS_PER_MS

if TYPE_CHECKING:
    from vehiclelogger.driving.autopilot import Autopilot
    from vehiclelogger.runs.reader import Run
    from vehiclelogger.sim.clocks import SensorClocks
    from vehiclelogger.sim.scene import Scene


@dataclass(frozen=True)
class Car:
    sources: Sequence[Source]
    clock: Clock
    manifest: Manifest
    """The template of each run's manifest."""
    dbc_files: Mapping[str, bytes]
    profile: Profile = field(default_factory=Profile)
    """For its settings of recording, page, upload and privacy."""
    calibration: Calibration | None = None
    latencies_ns: Mapping[str, int] = field(default_factory=dict)
    """By the name of the clock."""
    drive_id: UUID | None = None
    """Set where recording twice gives the same drive twice."""
    timing: Timing | None = None
    """Set where arrival times are already true, and there is no clock to learn."""
    actuation: Path | None = None
    """Where the file is that allows the car to be driven. Without it, nothing is ever sent on its buses."""
    ticking: Callable[["Autopilot"], AbstractContextManager[None]] | None = None
    """How a car that keeps its own time has an autopilot tick with it."""

    @property
    def keeps_own_time(self) -> bool:
        return self.clock is not boot_time_ns

    @property
    def allows_actuation(self) -> bool:
        return self.actuation is not None and self.actuation.exists()

    def new_manifest(self, **facts: object) -> Manifest:
        run_id = uuid4()
        return Manifest.model_validate(
            dict(self.manifest) | {"id": run_id, "drive_id": self.drive_id or run_id} | facts
        )


def real_car(profile: Profile, calibration: Calibration | None = None, actuation: Path | None = None) -> Car:
    from vehiclelogger.recording.checking import CheckedSource
    from vehiclelogger.sources.camera import CameraSource
    from vehiclelogger.sources.can import CanSource
    from vehiclelogger.sources.gnss import GnssSource
    from vehiclelogger.sources.plugins import load_plugin
    from vehiclelogger.sources.tsn import tsn_sources
    from vehiclelogger.tsn.routes import ProfileRoutes

    routes = ProfileRoutes(profile)
    buses = {name: section for name, section in profile.can.items() if not section.is_tsn}
    cameras = {name: section for name, section in profile.camera.items() if section.tsn_stream is None}
    sensors: list[tuple[Source, Sensor]] = [
        *((CanSource(name, section, boot_time_ns), section) for name, section in buses.items()),
        *((CameraSource(name, section, boot_time_ns), section) for name, section in cameras.items()),
    ]
    for name, plugin in profile.plugin.items():
        sensors.append((CheckedSource(load_plugin(name, plugin, boot_time_ns), boot_time_ns), plugin))
    if profile.gnss:
        sensors.append((GnssSource(profile.gnss, boot_time_ns), profile.gnss))
    return Car(
        sources=[*(source for source, _ in sensors), *tsn_sources(profile.tsn, routes, boot_time_ns)],
        clock=boot_time_ns,
        manifest=Manifest(vehicle=profile.describe()),
        dbc_files=profile.dbc_files(),
        profile=profile,
        calibration=calibration,
        latencies_ns={source.name: round(section.latency_ms * NS_PER_MS) for source, section in sensors}
        | routes.latencies_ns,
        actuation=actuation,
    )


def simulated_car(
    *,
    seed: int,
    seconds: float | None,
    realtime: bool,
    clocks: "SensorClocks | None" = None,
    scene: "Scene | None" = None,
    actuation: Path | None = None,
    arms_itself: bool = False,
    profile: Profile | None = None,
) -> Car:
    """With `actuation` it can be armed, which its simulated safety driver does again and again if it `arms_itself`."""
    from vehiclelogger.sim.car import SimulatedCar
    from vehiclelogger.sim.scene import CountryRoad

    # As at the gate, a model is not blamed for the wind.
    scene = scene or CountryRoad(seed, gusts=actuation is None)
    source = SimulatedCar(seed=seed, seconds=seconds, realtime=realtime, clocks=clocks, scene=scene, profile=profile)
    return Car(
        sources=[source],
        clock=source.clock,
        manifest=Manifest(name=scene.name, simulated=True, vehicle=source.profile.describe()),
        dbc_files=source.profile.dbc_files(),
        profile=source.profile,
        calibration=source.calibration,
        latencies_ns=source.latencies_ns,
        drive_id=source.drive_id,
        actuation=actuation,
        ticking=partial(source.ticking, arms=arms_itself),
    )


def replayed_car(run: "Run", *, realtime: bool) -> Car:
    from vehiclelogger.sources.replay import ReplaySource

    original = run.manifest
    dbc_files = {file.path: run.locate(file).read_bytes() for file in run.files(DBC_TRACK)}
    if len(dbc_files) < sum(file.track == DBC_TRACK for file in original.files):
        raise FleetloopError("The run lacks a DBC that its manifest lists. Copy the whole folder.")
    source = ReplaySource(run, realtime=realtime)
    return Car(
        sources=[source],
        clock=source.clock,
        manifest=Manifest(
            name=original.name,
            origin="replayed",
            simulated=original.simulated,
            driver=original.driver,
            vehicle=original.vehicle,
        ),
        dbc_files=dbc_files,
        calibration=run.calibration,
        drive_id=original.drive_id,
        timing=Timing(origin_ns=START_NS, utc=run.timing.utc),
    )
