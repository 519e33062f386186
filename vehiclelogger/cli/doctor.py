"""The command that checks an installation."""

import json
import logging
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from vehiclelogger.cli.console import say
from vehiclelogger.doctor.findings import MAX_LISTENING_S
from vehiclelogger.home import CarHome

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


def doctor(
    profile: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The vehicle profile, if not FLEETLOOP_HOME/car/profile.toml.")
    ] = None,
    run: Annotated[
        Path | None, typer.Option("--run", metavar="RUN", help="Check the steering's sign on this run.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=1, max=MAX_LISTENING_S, help="How long to listen to the sensors.")] = 5,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Check the installation, and say what to fix."""
    from vehiclelogger.doctor.checkup import check_up
    from vehiclelogger.runs.reader import Run
    from vehiclelogger.sync.news import save_checkup

    recording = Run.open(run) if run else None
    # What the sources would log comes out as findings.
    logging.disable(logging.WARNING)
    say(f"Listening to the sensors for {seconds:g} s.")
    home, findings = CarHome.from_environment(), []
    for finding in check_up(home, profile_path=profile, seconds=seconds, run=recording):
        findings.append(finding)
        if not as_json:
            verdict = typer.style(f"{finding.verdict:11}", fg=_COLOURS.get(finding.verdict))
            typer.echo(f"{verdict}  {finding.check:22}  {' '.join(finding.text.split())}")
    with suppress(OSError):  # A finding has said what ails the disk.
        save_checkup(home, findings)
    counts = Counter(finding.verdict for finding in findings)
    if as_json:
        print(json.dumps({"failed": counts["failed"], "checks": [asdict(finding) for finding in findings]}))
    else:
        say(", ".join(f"{number} {verdict}" for verdict, number in counts.most_common()) + ".")
    raise typer.Exit(1 if counts["failed"] else 0)
