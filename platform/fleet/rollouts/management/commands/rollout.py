import time
from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from fleet.rollouts import evidence, planning, selectors, services
from fleet.rollouts.models import Rollout
from fleet.rollouts.selectors import Car
from fleet.training.services import find_model
from fleet.vehicles.management.tables import table
from fleet.vehicles.models import Group
from fleet.vehicles.services import find_vehicle
from vehiclelogger.errors import FleetloopError
from vehiclelogger.sync.protocol import Lineup

POLL_S = 1

_STEPS = {
    "advance": "go on to the next stage",
    "pause": "let no further car have the model, and no stage advance",
    "resume": "end a pause",
    "back": "roll back to the model that served before",
}


class Command(BaseCommand):
    help = "Show how rollouts and cars stand, or start, advance, pause and roll back."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--wait", action="store_true", help="return only when each car has its assigned model")
        actions = parser.add_subparsers(dest="action")

        start = actions.add_parser("start", help="roll an approved model out, as approval does by itself")
        start.add_argument("number", metavar="VERSION", type=int)
        start.add_argument("--group", dest="groups", nargs="+", action="extend", default=[], metavar="NAME")
        start.add_argument("--at-once", action="store_true", help="skip the shadow and canary stages")
        for name, text in _STEPS.items():
            step = actions.add_parser(name, help=text)
            # A rollback that names nothing would go back one more model each time that it is repeated.
            step.add_argument("number", metavar="VERSION", type=int, help="the model that is being rolled out")

        pin = actions.add_parser("pin", help="keep a car on one model")
        pin.add_argument("name", metavar="VEHICLE")
        pin.add_argument("number", metavar="VERSION", type=int)
        actions.add_parser("unpin", help="let a car follow the rollouts again").add_argument("name", metavar="VEHICLE")
        preload = actions.add_parser("preload", help="give a car models to switch between offline; none clears them")
        preload.add_argument("name", metavar="VEHICLE")
        preload.add_argument("numbers", metavar="VERSION", type=int, nargs="*")

        plan = actions.add_parser("plan", help="show or change how approved models go out")
        plan.add_argument("--canary", nargs="*", metavar="GROUP", help="with no group, there are no stages")
        plan.add_argument("--automatic", action=BooleanOptionalAction, help="advance on evidence")
        plan.add_argument("--distance-km", type=float, help="to drive in each stage")
        plan.add_argument("--tolerance-percent", type=float, help="by which a model may be worse")
        plan.add_argument("--latency-ms", type=float, help="that is always fine")
        plan.add_argument("--approve-for-shadow", action=BooleanOptionalAction, help="each model that passes the gate")

        profile = actions.add_parser("profile", help="show a group's profile, or replace it; an empty file removes it")
        profile.add_argument("name", metavar="GROUP")
        profile.add_argument("file", metavar="FILE", type=Path, nargs="?")

    def handle(self, *, action: str | None, wait: bool, **options: Any) -> None:
        if action == "plan":
            self._plan(**options)
        elif action == "profile":
            self._profile(_group(options["name"]), options["file"])
        else:
            _act(action, **options)
            if wait:
                self._wait()
            self._show()

    def _plan(self, *, canary: list[str] | None, approve_for_shadow: bool | None, **options: Any) -> None:
        changes = {name: options[name] for name in ("automatic", "distance_km", "tolerance_percent", "latency_ms")}
        changes["canary_groups"] = None if canary is None else [_group(name) for name in canary]
        if any(value is not None for value in changes.values()):
            planning.set_plan(by=None, **changes)
        if approve_for_shadow is not None:
            planning.set_policy(approves_for_shadow=approve_for_shadow, by=None)
        plan = selectors.plan()
        self.stdout.write(plan.summary)
        if plan.approves_for_shadow:
            self.stdout.write("A model that passes the gate is approved for shadow mode, with no person's word.")

    def _profile(self, group: Group, file: Path | None) -> None:
        if file:
            try:
                planning.set_profile(group=group, text=file.read_text("utf-8"), by=None)
            except (OSError, UnicodeError) as error:
                raise FleetloopError(f"{file} cannot be read ({error}). Name a TOML file, in UTF-8.") from error
        self.stdout.write(selectors.profile_of(group) or f"# {group} has no profile.")

    def _wait(self) -> None:
        told: set[str] = set()
        while waiting := [car for car in map(Car.of, selectors.cars()) if not car.settled]:
            lines = {f"{car.vehicle}: {_described(car)}" for car in waiting}
            for line in sorted(lines - told):
                self.stdout.write(line)
            self.stdout.flush()
            told = lines
            time.sleep(POLL_S)

    def _show(self) -> None:
        for rollout in selectors.latest_rollouts():
            self.stdout.write(f"{rollout}: {rollout.status.lower()}. {rollout.reason}".strip())
            if rollout.on_trial:
                findings = evidence.verdict_on(rollout, selectors.plan()).findings
                self.stdout.write("\n".join(f"  {finding.outcome:5}  {finding}" for finding in findings))
        rows = [
            (
                car.vehicle,
                car.vehicle.group,
                _listed(car.assignment.lineup) + " (pinned)" * bool(car.assignment.pinned_id),
                _listed(car.assignment.installed),
                _described(car),
            )
            for car in map(Car.of, selectors.cars())
        ]
        header = ("VEHICLE", "GROUP", "ASSIGNED", "INSTALLED", "STATE")
        self.stdout.write(table(header, rows) if rows else "No vehicles yet. `fleetloop vehicle add NAME` adds one.")


def _act(action: str | None, *, number: int = 0, name: str = "", **options: Any) -> None:
    if action == "start":
        groups = [_group(each) for each in options["groups"]]
        services.roll_out(model=find_model(number), groups=groups, at_once=options["at_once"])
    elif action == "advance":
        rollout = _rollout(number)
        services.advance(rollout=rollout, to=rollout.next_stage or "", by=None)
    elif action == "pause":
        services.pause(rollout=_rollout(number), by=None)
    elif action == "resume":
        services.resume(rollout=_rollout(number), by=None)
    elif action == "back":
        services.roll_back(rollout=_rollout(number), by=None)
    elif action in ("pin", "unpin"):
        services.pin(vehicle=find_vehicle(name=name), model=find_model(number) if action == "pin" else None, by=None)
    elif action == "preload":
        services.preload(vehicle=find_vehicle(name=name), models=list(map(find_model, options["numbers"])), by=None)


def _rollout(version: int) -> Rollout:
    if rollout := selectors.open_rollouts().filter(model=find_model(version)).first():
        return rollout
    raise FleetloopError(f"Model {version} is not being rolled out. `fleetloop rollout` shows those that are.")


def _group(name: str) -> Group:
    if group := Group.objects.filter(name__iexact=" ".join(name.split())).first():
        return group
    raise FleetloopError(f"There is no group called {name}. The Vehicles page lists them.")


def _listed(lineup: Lineup) -> str:
    parts = [str(lineup.current.version)] if lineup.current else []
    parts += [f"{lineup.beside.version} beside"] if lineup.beside else []
    parts += [f"preloaded {' '.join(str(model.version) for model in lineup.preloaded)}"] if lineup.preloaded else []
    return ", ".join(parts)


def _described(car: Car) -> str:
    # The car wrote this text, so it must not reach the terminal as control characters.
    problem = "".join(letter if letter.isprintable() else " " for letter in car.problem)
    return f"{car.state.label}: {problem}" if problem else str(car.state.label)
