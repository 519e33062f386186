"""The commands of an installed logger."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from vehiclelogger.cli.console import progress_bar, say
from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.status import Status, car_status, count, duration, measure_storage, size, waiting_video_bytes
from vehiclelogger.ui.client import NotRunningError, ask_logger, wait_for_logger

Driver = Annotated[str, typer.Option(help="The driver's name.")]
Seed = Annotated[int, typer.Option(min=0, help="Picks the simulated road.")]


def enrol(
    url: Annotated[str, typer.Argument(help="The platform's address.")],
    code: Annotated[str, typer.Argument(help="The one-time code from `fleetloop vehicle add`.")],
    ca: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Trust this certificate authority (PEM), and no other.")
    ] = None,
) -> None:
    """Join this car to a platform."""
    from vehiclelogger.sync.enrol import enrol

    identity = enrol(CarHome.from_environment(), url, code, ca=ca)
    say(f"Enrolled as {identity.vehicle_name} at {identity.url}.")


def run(
    profile: Annotated[
        Path | None, typer.Option(help="The vehicle profile, if not FLEETLOOP_HOME/car/profile.toml.")
    ] = None,
    simulate: Annotated[bool, typer.Option("--simulate", help="Use the simulated car's sensors.")] = False,
    seed: Seed = 0,
    drive: Annotated[bool, typer.Option("--drive", help="Use the simulated car, and let it be armed.")] = False,
) -> None:
    """Run the logger: sensors, the driver's page, uploads and model updates."""
    from vehiclelogger.calibration import history
    from vehiclelogger.recording.car import real_car, simulated_car
    from vehiclelogger.service import run_service

    home = CarHome.from_environment()
    if simulate or drive:
        from vehiclelogger.sim.specification import ACTUATION_PATH, PROFILE_PATH

        actuation = (home.actuation if home.actuation.exists() else ACTUATION_PATH) if drive else None
        simulated = partial(simulated_car, seed=seed, seconds=None, realtime=True, actuation=actuation)
        run_service(lambda settings: simulated(profile=settings), PROFILE_PATH, home)
    elif profile or home.profile.exists():
        path = profile or home.profile
        run_service(lambda settings: real_car(settings, history.current(home), home.actuation), path, home)
    else:
        say(f"There is no {home.profile}, so the logger has no sensors. It will upload and take updates.")
        run_service(real_car, None, home)


def start(
    driver: Annotated[str | None, typer.Option(help="The driver's name, if not the last one given.")] = None,
) -> None:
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


def mark(tag: Annotated[str, typer.Argument(help="What happened, such as cut-in.")] = "") -> None:
    """Mark this moment of the run for the reviewer."""
    ask_logger(CarHome.from_environment(), "POST", "mark", tag=tag)
    say("Marked.")


def status(as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False) -> None:
    """Show the run, sensors, disk, upload queue and model."""
    home = CarHome.from_environment()
    try:
        state = ask_logger(home, "GET", "status")
    except NotRunningError:
        from vehiclelogger.recording.spool import Spool

        state = car_status(home, measure_storage(home, Spool(home.spool)))
    print(json.dumps(state) if as_json else _describe(state, state.get("page", [])))


def pair(
    show: Annotated[bool, typer.Option("--list", help="List the paired phones.")] = False,
    revoke: Annotated[str | None, typer.Option(metavar="ID|all", help="Shut a phone out.")] = None,
) -> None:
    """Get a code that lets a phone use the driver's page."""
    from vehiclelogger.ui.pairing import PairedPhones

    home = CarHome.from_environment()
    if revoke is not None:
        say(f"Shut out {count(PairedPhones(home).revoke(revoke), 'phone')}.")
    elif show:
        print("\n".join(map("  ".join, PairedPhones(home).notes().items())) or "No phone is paired.")
    else:
        answer = ask_logger(home, "POST", "code")
        say(f"Open {answer['address']} on the phone, and type this code within {answer['minutes']} minutes:")
        print(answer["code"])


def sync(
    metered_ok: Annotated[bool, typer.Option("--metered-ok", help="Send all waiting video, at any cost.")] = False,
) -> None:
    """Upload what is waiting and take the assigned model, now."""
    from vehiclelogger.recording.spool import Spool
    from vehiclelogger.sync.catchup import catch_up
    from vehiclelogger.sync.identity import Identity
    from vehiclelogger.sync.policy import LinkPolicy

    home = CarHome.from_environment()
    Identity.require(home)
    spool = Spool(home.spool)
    if metered_ok:
        spool.recover()
        LinkPolicy(home).allow_video(bool(waiting_video_bytes(spool.runs())))
    with progress_bar("Uploading") as update:
        report = catch_up(home, update)
    if problem := report.update_problem or report.settings_problem:
        raise FleetloopError(problem)
    storage = measure_storage(home, spool)
    left = [f"{path} is damaged, and stays in the car." for path in storage["damaged_files"]]
    if because := storage["paused_because"]:
        paused = storage["paused_video_bytes"]
        left.append(f"{size(paused)} of video waits, as {because}. `vehiclelogger sync --metered-ok` sends it.")
    elif report.pending_files:
        left.append(f"Still waiting: {count(report.pending_files, 'file')}.")
    model = f"The car runs model {report.model_version}." if report.model_version else "The car has no model yet."
    say(" ".join([*(left or ["Everything is uploaded."]), model]))


def purge(yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False) -> None:
    """Delete what was recorded inside privacy zones."""
    from vehiclelogger.recording.spool import Spool

    home = CarHome.from_environment()
    spool = Spool(home.spool)
    spool.recover()
    if (withheld := spool.withheld(unsealed_too=True)).files:
        amount = f"{count(withheld.files, 'file')} ({size(withheld.bytes)})"
        if not yes:
            typer.confirm(f"Delete {amount} for good? There is no other copy.", abort=True, err=True)
        try:
            ask_logger(home, "POST", "purge")
        except NotRunningError:
            spool.purge_withheld()
        say(f"Deleted {amount}.")
    else:
        say("There is nothing to delete.")
    if spool.withheld(unsealed_too=True).files:
        say("A run that is still open holds more. Purge again once it has ended.")


def _describe(state: Status, page: list[str]) -> str:
    run, files, left_s = state["run"], state["pending_files"], state["disk_seconds_left"]
    idle = "idle" if state["logger_running"] else "not running"
    uploads = f"{files} waiting, {size(state['pending_bytes'])}" if files else "nothing waiting"
    if state["paused_video_bytes"]:
        uploads += f"; video waits, as {state['paused_because']}"
    privacy = ["inside a zone"] if state["in_privacy_zone"] else []
    if state["withheld_files"]:
        privacy.append(f"{size(state['withheld_bytes'])} kept in the car")
    mode = "armed" if state["armed"] else "in shadow mode"
    rows = [
        ("Vehicle", f"{state['vehicle']} at {state['platform']}" if state["vehicle"] else "not enrolled"),
        ("Logger", f"recording {run['id']} for {run['seconds']:.0f} s" if run else idle),
        *(("Page", address) for address in page),
        *(("Sensor", f"{name}: {problem or 'ok'}") for name, problem in state["sensors"].items()),
        ("Disk", f"{size(state['disk_free_bytes'])} free" + (f", {duration(left_s)} of recording" if left_s else "")),
        ("Uploads", uploads),
        ("Privacy", "; ".join(privacy)),
        ("Model", f"{state['model_version']}, {mode}" if state["model_version"] else "none"),
        *(("Problem", problem) for problem in state["problems"]),
        *(("Damaged", path) for path in state["damaged_files"]),
    ]
    return "\n".join(f"{label:8} {text}" for label, text in rows if text)
