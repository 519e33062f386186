"""The commands of an installed logger."""

import json
from pathlib import Path
from typing import Annotated

import typer

from vehiclelogger.cli.console import progress_bar, say
from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.status import Status, car_status
from vehiclelogger.ui.client import NotRunningError, ask_logger, wait_for_logger

Driver = Annotated[str, typer.Option(help="The driver's name.")]
Seed = Annotated[int, typer.Option(min=0, help="Picks the simulated road.")]


def enrol(
    url: Annotated[str, typer.Argument(help="The platform's address.")],
    code: Annotated[str, typer.Argument(help="The one-time code from `fleetloop vehicle add`.")],
) -> None:
    """Join this car to a platform."""
    from vehiclelogger.sync.enrol import enrol

    identity = enrol(CarHome.from_environment(), url, code)
    say(f"Enrolled as {identity.vehicle_name} at {identity.url}.")


def run(
    profile: Annotated[
        Path | None, typer.Option(help="The vehicle profile, if not FLEETLOOP_HOME/car/profile.toml.")
    ] = None,
    simulate: Annotated[bool, typer.Option("--simulate", help="Use the simulated car's sensors.")] = False,
    seed: Seed = 0,
) -> None:
    """Run the logger: sensors, uploads and model updates."""
    from vehiclelogger.profile import Profile
    from vehiclelogger.recording.car import real_car, simulated_car
    from vehiclelogger.runs.calibration import Calibration
    from vehiclelogger.runs.header import load_document
    from vehiclelogger.service import run_service

    home = CarHome.from_environment()
    if simulate:
        car = simulated_car(seed=seed, seconds=None, realtime=True)
    elif profile or home.profile.exists():
        calibration = load_document(Calibration, home.calibration) if home.calibration.exists() else None
        car = real_car(Profile.load(profile or home.profile), calibration)
    else:
        say(f"There is no {home.profile}, so the logger has no sensors. It will upload and take updates.")
        car = real_car(Profile())
    run_service(car, home)


def start(driver: Driver = "") -> None:
    """Begin a run."""
    home = CarHome.from_environment()
    wait_for_logger(home)
    answer = ask_logger(home, "POST", "start", driver=driver)
    say(f"Recording run {answer['id']}.")


def stop() -> None:
    """End the run."""
    home = CarHome.from_environment()
    answer = ask_logger(home, "POST", "stop")
    say(f"Saved {home.spool / answer['id']}.")


def status(as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False) -> None:
    """Show the run, sensors, upload queue and model."""
    home = CarHome.from_environment()
    try:
        state: Status = ask_logger(home, "GET", "status")
    except NotRunningError:
        state = car_status(home)
    print(json.dumps(state) if as_json else _describe(state))


def sync() -> None:
    """Upload what is waiting and take the assigned model, now."""
    from vehiclelogger.sync.catchup import catch_up

    with progress_bar("Uploading") as update:
        report = catch_up(CarHome.from_environment(), update)
    if report.update_problem:
        raise FleetloopError(report.update_problem)
    model = f"The car runs model {report.model_version}." if report.model_version else "The car has no model yet."
    say(f"Everything is uploaded. {model}")


def _describe(state: Status) -> str:
    run, files = state["run"], state["pending_files"]
    idle = "idle" if state["logger_running"] else "not running"
    rows = [
        ("Vehicle", f"{state['vehicle']} at {state['platform']}" if state["vehicle"] else "not enrolled"),
        ("Logger", f"recording {run['id']} for {run['seconds']:.0f} s" if run else idle),
        *(("Sensor", f"{name}: {problem or 'ok'}") for name, problem in state["sensors"].items()),
        ("Uploads", f"{files} waiting, {state['pending_bytes'] / 1e6:.1f} MB" if files else "nothing waiting"),
        ("Model", f"{state['model_version']}, in shadow mode" if state["model_version"] else "none"),
        *(("Problem", problem) for problem in state["problems"]),
    ]
    return "\n".join(f"{label:8} {text}" for label, text in rows)
