"""Makes a simulated run without the recorder, for tests and experiments."""

from contextlib import closing, suppress
from pathlib import Path

from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.header import MANIFEST, RunHeader
from vehiclelogger.runs.manifest import Manifest
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.timing import Timing, Utc
from vehiclelogger.runs.writer import RunWriter
from vehiclelogger.sim.camera import Pinhole
from vehiclelogger.sim.car import SimulatedCar
from vehiclelogger.sim.scene import CountryRoad, Scene
from vehiclelogger.sources.base import EndOfSource


def record_drive(folder: Path, *, seed: int, seconds: float, camera: Pinhole | None = None, truth: bool = False) -> Run:
    return record_scene(folder, CountryRoad(seed, camera, truth=truth), seed=seed, seconds=seconds)


def record_scene(folder: Path, scene: Scene, *, seed: int, seconds: float) -> Run:
    if (folder / MANIFEST).exists():
        raise FleetloopError(f"{folder} holds a run already. Record into another folder.")
    car = SimulatedCar(seed=seed, seconds=seconds, realtime=False, scene=scene)
    header = RunHeader(
        manifest=Manifest(drive_id=car.drive_id, name=scene.name, simulated=True, vehicle=car.profile.describe()),
        timing=Timing(origin_ns=car.clock(), utc=Utc(start_ns=car.start_utc_ns, source="gnss")),
        calibration=car.calibration,
    )
    with closing(car), RunWriter(folder, header, car.profile.dbc_files()) as writer, suppress(EndOfSource):
        car.open()
        while True:
            for message in car.read(0):
                writer.write(message)
    return Run.open(folder)
