"""The `vehiclelogger` command. Each subcommand imports what it needs when it runs, so that all start quickly."""

import logging
import sys

import typer

from vehiclelogger.cli import calibrate, car, data, doctor, drives, driving, model, tsn
from vehiclelogger.cli.console import say
from vehiclelogger.cli.startup import load_python_can_without_mf4
from vehiclelogger.errors import FleetloopError

_WITHOUT_CAN = (
    "arm",
    "disarm",
    "tune",
    "models",
    "enrol",
    "start",
    "stop",
    "mark",
    "status",
    "pair",
    "sync",
    "purge",
    "predict",
)

app = typer.Typer(
    help="Record drives, upload them, and run the models that come back. State lives in FLEETLOOP_HOME.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    car.enrol,
    car.run,
    car.start,
    car.stop,
    car.mark,
    car.status,
    car.pair,
    car.sync,
    car.purge,
    driving.arm,
    driving.disarm,
    driving.tune,
    driving.models,
    doctor.doctor,
    drives.simulate,
    drives.replay,
    data.import_,
    data.inspect,
    data.export,
    data.signals,
    model.predict,
):
    app.command(command.__name__.rstrip("_"))(command)
app.add_typer(calibrate.app, name="calibrate")
app.add_typer(tsn.commands, name="tsn")


@app.callback()
def _before(context: typer.Context) -> None:
    if context.invoked_subcommand not in _WITHOUT_CAN:
        load_python_can_without_mf4()


def main() -> None:
    logging.basicConfig(format="%(message)s", level=logging.ERROR)
    logging.getLogger("vehiclelogger").setLevel(logging.INFO)
    try:
        app(prog_name="vehiclelogger")
    except FleetloopError as error:
        say(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        say(f"Error: {error.strerror}: {error.filename}" if error.filename else f"Error: {error}")
        sys.exit(1)
