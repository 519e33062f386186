"""The commands that record a run without a real car."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

from vehiclelogger.cli.car import Driver, Seed, sync
from vehiclelogger.cli.console import progress_bar, say
from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.status import count
from vehiclelogger.units import NS_PER_S

if TYPE_CHECKING:
    from vehiclelogger.recording.car import Car
    from vehiclelogger.sim.night import Light
    from vehiclelogger.sim.town.looks import Conditions

Fast = Annotated[bool, typer.Option("--fast", help="Go as fast as the computer can, not in real time.")]


def simulate(
    minutes: Annotated[float, typer.Option(min=0.01, max=24 * 60, help="How long to drive.")] = 1.0,
    seed: Seed = 0,
    fast: Fast = False,
    driver: Driver = "",
    out: Annotated[Path | None, typer.Option(help="Write the run to this folder, and do not upload it.")] = None,
    light: Annotated[
        Literal["day", "night", "wet-night", "rain"] | None,
        typer.Option(help="The light and the weather. Only the road has wet-night, and only a town has rain."),
    ] = None,
    town: Annotated[bool, typer.Option("--town", help="Drive in a town, and not on the country road.")] = False,
    side_cameras: Annotated[bool, typer.Option("--side-cameras", help="In a town, also film left and right.")] = False,
    truth: Annotated[bool, typer.Option("--truth", help="Record the ground truth as extra streams.")] = False,
    drive: Annotated[
        bool, typer.Option("--drive", help="Let the model drive, with a simulated safety driver.")
    ] = False,
) -> None:
    """Record a drive of the simulated car, and upload it if enrolled."""
    from vehiclelogger.recording.car import simulated_car
    from vehiclelogger.sim.scene import CountryRoad, Scene
    from vehiclelogger.sim.specification import ACTUATION_PATH
    from vehiclelogger.sim.town import Town, three_cameras

    if out and out.exists() and any(out.iterdir()):
        raise FleetloopError(f"{out} is not empty. Choose a new folder.")
    if town and (drive or light == "wet-night"):
        raise FleetloopError("--drive and --light wet-night are for the country road. Leave them out, or --town.")
    if not town and (side_cameras or light == "rain"):
        raise FleetloopError("--side-cameras and --light rain are for a town. Leave them out, or add --town.")
    scene: Scene
    if town:
        scene = Town(seed, three_cameras() if side_cameras else None, cast("Conditions | None", light), truth=truth)
    else:
        scene = CountryRoad(seed, light=cast("Light", light or "day"), gusts=not drive, truth=truth)
    actuation = ACTUATION_PATH if drive else None
    car = simulated_car(
        seed=seed, seconds=minutes * 60, realtime=not fast, scene=scene, actuation=actuation, arms_itself=True
    )
    _record(car, minutes * 60, driver, out)
    if out is None:
        _upload()


def replay(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="The folders of the runs to play.")],
    fast: Fast = False,
    driver: Driver = "",
) -> None:
    """Play runs through the logger as if driven now, and upload them if enrolled."""
    from vehiclelogger.recording.car import replayed_car
    from vehiclelogger.runs.reader import Run

    for run in [Run.open(folder) for folder in runs]:
        _record(replayed_car(run, realtime=not fast), run.header.duration_ns / NS_PER_S, driver)
    _upload()


def _record(car: "Car", seconds: float, driver: str, out: Path | None = None) -> None:
    from vehiclelogger.service import record_to_end

    home = CarHome.from_environment()
    with progress_bar("Recording") as update:
        manifest = record_to_end(car, home, driver=driver, folder=out, on_progress=lambda done: update(done, seconds))
    say(f"Recorded {manifest.name or 'a run'} in {out or home.spool / str(manifest.id)}.")
    for model in manifest.models:
        if model.steered_s:
            say(f"Model {model.version} steered {model.steered_m:,.0f} m, with {count(model.takeovers, 'takeover')}.")


def _upload() -> None:
    if CarHome.from_environment().identity.exists():
        try:
            sync()
        except FleetloopError as error:
            say(f"{error} The run is safe in the car: `vehiclelogger run` or `vehiclelogger sync` will go on.")
