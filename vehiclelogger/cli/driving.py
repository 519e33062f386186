"""The commands that let a model, or a test, turn the wheel."""

import json
import math
import time
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from vehiclelogger.cli.console import progress_bar, say
from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.ui.client import NotRunningError, ask_logger
from vehiclelogger.units import NS_PER_S

if TYPE_CHECKING:
    from vehiclelogger.driving.track_day import Standing
    from vehiclelogger.driving.tuning import Trial

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_LISTENING_S = 0.5
_FIGURES = {
    "rise_s": ("Rise, 10 to 90%", "s"),
    "overshoot_percent": ("Overshoot", "%"),
    "settling_s": ("Settling within 5%", "s"),
    "final_error_deg": ("Error at the end", "deg"),
    "gain": ("Gain", ""),
    "lag_s": ("Lag", "s"),
    "tracking_rms_deg": ("Tracking error, rms", "deg"),
}


def arm(
    code: Annotated[bool, typer.Option("--code", help="Do not arm: get a code that lets the page arm.")] = False,
) -> None:
    """Let the model steer, until the driver takes over. For closed courses only."""
    home = CarHome.from_environment()
    if code:
        answer = ask_logger(home, "POST", "arming-code", key=_key(home))
        say(f"Type this code on the driver's page within {answer['minutes']} minutes:")
        print(answer["code"])
    else:
        ask_logger(home, "POST", "arm", key=_key(home))
        say("Armed: the model steers. The wheel, the brake or `vehiclelogger disarm` ends it.")


def disarm() -> None:
    """Take the car from the model."""
    ask_logger(CarHome.from_environment(), "POST", "disarm")
    say("Disarmed.")


def tune(
    shape: Annotated[Literal["step", "sine"], typer.Argument(help="How the wheel is moved.")],
    degrees: Annotated[float, typer.Option(min=0.5, max=180, help="How far, to each side of where it is.")] = 5,
    period: Annotated[float, typer.Option(min=0.2, max=20, help="The seconds for left and right.")] = 2,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    as_json: Json = False,
) -> None:
    """Turn the wheel without a model, in a run of its own, and report how it follows."""
    from vehiclelogger.driving.tuning import Trial

    if math.isnan(degrees + period):
        raise FleetloopError("Give --degrees and --period as numbers.")
    home, trial = CarHome.from_environment(), Trial(shape, math.radians(degrees), period)
    key = _key(home)
    if not yes:
        typer.confirm(f"The wheel will turn by itself for {trial.seconds:.0f} s. Is it safe?", abort=True, err=True)
    run_id = ask_logger(home, "POST", "start")["id"]
    try:
        time.sleep(_LISTENING_S)
        ask_logger(home, "POST", "arm", key=key, shape=shape, degrees=degrees, period_s=period)
        with progress_bar("Turning the wheel") as update:
            started_s = time.monotonic()
            while (steering := ask_logger(home, "POST", "steering")) and steering["arming"]["is_engaged"]:
                update(time.monotonic() - started_s, trial.seconds)
                time.sleep(0.1)
    finally:
        ask_logger(home, "POST", "stop")
    report = _report(trial, home, run_id)
    rows = ((*_FIGURES[name], value) for name, value in report.items())
    lines = (
        f"{label:20} {'never' if value is None else f'{value:.2f} {unit}'}".rstrip() for label, unit, value in rows
    )
    print(json.dumps(report) if as_json else "\n".join(lines))
    say(f"The streams control/* of {home.spool / run_id} hold every tick.")


def models(
    choose: Annotated[int | None, typer.Option(metavar="VERSION", help="Switch to this preloaded model.")] = None,
    hours: Annotated[float | None, typer.Option(min=0, help="Count only the runs of the last hours.")] = None,
    as_json: Json = False,
) -> None:
    """List the car's models with their takeovers and tracking error, or choose one. It needs no network."""
    from vehiclelogger.driving.store import ModelStore
    from vehiclelogger.driving.track_day import standings
    from vehiclelogger.recording.spool import Spool

    home = CarHome.from_environment()
    store = ModelStore(home)
    if choose is not None:
        store.choose(choose)
        say(f"Model {choose} is in use from the next run on.")
    headers = [run.header for run in Spool(home.spool).runs()]
    if hours is not None:
        since_ns = time.time_ns() - hours * 3600 * NS_PER_S
        headers = [header for header in headers if (utc := header.timing.utc) and utc.start_ns >= since_ns]
    table = standings(store.lineup(), headers)
    print(json.dumps(table) if as_json else _describe(table))


def _key(home: CarHome) -> str:
    try:
        return home.arming_key.read_text()
    except FileNotFoundError:
        raise NotRunningError from None
    except PermissionError:
        raise FleetloopError("Only the user that runs the logger may arm. Run this as that user.") from None


def _report(trial: "Trial", home: CarHome, run_id: str) -> dict[str, float | None]:
    from vehiclelogger.driving.safety import TEST_IS_OVER
    from vehiclelogger.runs.messages import CONTROL_PREFIX
    from vehiclelogger.runs.reader import Run

    run = Run.open(home.spool / run_id)
    if TEST_IS_OVER not in (ending := [event.text for event in run.events() if event.kind == "control"][-1]):
        raise FleetloopError(f"The test ended early. {ending} Mend that, and run it again.")
    target, actual = (run.signal(CONTROL_PREFIX + name) for name in ("target", "actual"))
    return trial.report(target.time_ns / NS_PER_S, target.values, actual.values)


def _describe(table: "list[Standing]") -> str:
    if not table:
        return "The car has no model yet."
    rows = [("Model", "State", "May drive", "Runs", "Steered", "Takeovers", "Per km", "Tracking", "Faults")]
    for each in table:
        km, tracking_deg = each["steered_m"] / 1000, each["tracking_rms_deg"]
        rows.append(
            (
                str(each["version"]),
                "in use" if each["in_use"] else "preloaded" if each["preloaded"] else "-",
                "yes" if each["may_drive"] else "no",
                str(each["runs"]),
                f"{km:.2f} km",
                str(each["takeovers"]),
                f"{each['takeovers'] / km:.1f}" if km else "-",
                "-" if tracking_deg is None else f"{tracking_deg:.2f} deg",
                str(each["faults"]),
            )
        )
    return "\n".join("".join(f"{cell:11}" for cell in row).rstrip() for row in rows)
