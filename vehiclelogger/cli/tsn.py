"""The commands for time-sensitive networks."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from vehiclelogger.cli.car import Seed
from vehiclelogger.cli.console import progress_bar
from vehiclelogger.errors import FleetloopError
from vehiclelogger.tsn.addresses import DEFAULT_LINK

commands = typer.Typer(help="IEEE 1722: a run's packet counts, and a simulated talker.", no_args_is_help=True)

Links = Annotated[
    list[str] | None,
    typer.Option(
        "--link", help=f"An Ethernet interface or udp://HOST:PORT; twice for redundancy. [default: {DEFAULT_LINK}]"
    ),
]


@commands.command()
def counts(
    run: Annotated[Path, typer.Argument(help="The run's folder.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show how many packets of each stream were received, lost, late or duplicated."""
    from vehiclelogger.runs.reader import Run
    from vehiclelogger.tsn.counts import KINDS, totals

    streams = totals(Run.open(run))
    if not streams:
        raise FleetloopError(f"Nothing in {run} came over TSN. `vehiclelogger inspect` shows what it holds.")
    rows = [("stream", *KINDS), *((name, *(f"{sums[kind]:,}" for kind in KINDS)) for name, sums in streams.items())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print(json.dumps(streams) if as_json else "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows))


@commands.command()
def talk(
    links: Links = None,
    can: Annotated[
        Literal["ntscf", "ntscf-brief", "tscf", "tscf-brief"], typer.Option(help="The bus's format.")
    ] = "ntscf",
    video: Annotated[Literal["h264", "mjpeg"], typer.Option(help="The camera's format.")] = "h264",
    vlan: Annotated[int | None, typer.Option(min=0, max=4094, help="Tag Ethernet frames with this VLAN.")] = None,
    minutes: Annotated[float, typer.Option(min=0.01, max=24 * 60, help="How long to drive.")] = 1.0,
    seed: Seed = 0,
) -> None:
    """Send the simulated car's CAN bus and camera."""
    from vehiclelogger.sim import talking
    from vehiclelogger.sim.car import SimulatedCar
    from vehiclelogger.tsn.talker import Sender

    with Sender(links or [DEFAULT_LINK], vlan=vlan) as sender, progress_bar("Talking") as update:
        for seconds in talking.talk(SimulatedCar(seed=seed, seconds=minutes * 60), sender, can, video):
            update(seconds, minutes * 60)


@commands.command()
def profile(links: Links = None) -> None:
    """Print the profile of a logger that records `talk` from these links."""
    from vehiclelogger.sim.talking import listener_profile

    print(listener_profile(links or [DEFAULT_LINK]), end="")
