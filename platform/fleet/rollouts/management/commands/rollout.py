import time
from argparse import ArgumentParser

from django.core.management.base import BaseCommand
from django.db.models import QuerySet
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fleet.rollouts import services
from fleet.rollouts.status import CarStatus, car_statuses
from fleet.training.models import TrainedModel
from fleet.vehicles.models import Vehicle
from fleet.vehicles.services import find_vehicle
from vehiclelogger.errors import FleetloopError

POLL_S = 1


class Command(BaseCommand):
    help = "Show which model each car runs, or send an approved one (an older one rolls back)."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("model_version", nargs="?", type=int, metavar="VERSION", help="the model to assign")
        parser.add_argument(
            "--vehicle",
            dest="names",
            nargs="+",
            action="extend",
            metavar="NAME",
            help="only these cars (default: every car of the model's rig)",
        )
        parser.add_argument("--wait", action="store_true", help="return only when each car reports its assigned model")

    def handle(self, *, model_version: int | None, names: list[str] | None, wait: bool, **options: object) -> None:
        vehicles = Vehicle.objects.all()
        if names:
            vehicles = vehicles.filter(pk__in=[find_vehicle(name=name).pk for name in names])
        if model_version is not None:
            model = TrainedModel.objects.filter(pk=model_version).first()
            if model is None:
                raise FleetloopError(f"There is no model {model_version}. The Models page lists them.")
            if names:
                services.assign(model=model, vehicles=list(vehicles))
            else:
                services.roll_out(model=model)
                vehicles = vehicles.filter(rig=model.dataset.rig)
                self.stdout.write(f"{model} is in service for {model.dataset}.")
        if wait:
            self._wait(vehicles)
        self._show(car_statuses(vehicles))

    def _wait(self, vehicles: QuerySet[Vehicle]) -> None:
        told: set[str] = set()
        while waiting := [car for car in car_statuses(vehicles) if not car.settled]:
            lines = {f"{car.vehicle}: {_described(car)}" for car in waiting}
            for line in sorted(lines - told):
                self.stdout.write(line)
            self.stdout.flush()
            told = lines
            time.sleep(POLL_S)

    def _show(self, cars: list[CarStatus]) -> None:
        if not cars:
            self.stdout.write("There is no car to show. `fleetloop vehicle add NAME` adds one.")
            return
        table = Table("Vehicle", "Assigned", "Reported", "State", box=None, pad_edge=False)
        for car in cars:
            assigned = car.assignment.model_id if car.assignment else "-"
            cells = (car.vehicle, assigned, car.vehicle.model_version or "-", _described(car))
            table.add_row(*(Text(str(cell)) for cell in cells))
        console = Console()
        with console.capture() as capture:
            console.print(table)
        self.stdout.write(capture.get())


def _described(car: CarStatus) -> str:
    # The car wrote this text, so it must not reach the terminal as control characters.
    problem = "".join(letter if letter.isprintable() else " " for letter in car.vehicle.update_problem)
    return f"{car.state}: {problem}" if problem else car.state
