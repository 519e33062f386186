from argparse import ArgumentParser

from django.conf import settings
from django.core.management.base import BaseCommand

from fleet.home import PlatformHome
from fleet.stack.plan import HOST, Plan
from fleet.vehicles import services
from fleet.vehicles.management.tables import table
from fleet.vehicles.models import Vehicle
from vehiclelogger.runs.header import load_document


class Command(BaseCommand):
    help = "Add a vehicle, list them, or issue a new enrolment code."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("add", help="add a vehicle and print its one-time code").add_argument("name", metavar="NAME")
        actions.add_parser("code", help="issue a new code for a vehicle").add_argument("name", metavar="NAME")
        actions.add_parser("list", help="list the vehicles")

    def handle(self, *, action: str, name: str = "", **options: object) -> None:
        if action == "add":
            self._show_code(*services.add_vehicle(name=name))
        elif action == "code":
            vehicle = services.find_vehicle(name=name)
            self._show_code(vehicle, services.issue_code(vehicle=vehicle))
        elif vehicles := Vehicle.objects.all():
            rows = [(car.name, _state(car), car.logger_version, car.model_version) for car in vehicles]
            self.stdout.write(table(("NAME", "STATE", "LOGGER", "MODEL"), rows))
        else:
            self.stdout.write("No vehicles yet. Add one with `fleetloop vehicle add NAME`.")

    def _show_code(self, vehicle: Vehicle, code: str) -> None:
        self.stdout.write(f"The code for {vehicle} is {code}")
        self.stdout.write(f"It works once, within {services.CODE_LIFETIME_H} hours. Run this in the car:")
        self.stdout.write(f"  {services.enrol_command(url=settings.PUBLIC_URL or _served_at(), code=code)}")


def _state(vehicle: Vehicle) -> str:
    if not vehicle.enrolled_at:
        return "not enrolled"
    return "online" if vehicle.online else "offline"


def _served_at() -> str:
    """Where `fleetloop serve` listens in this home; a placeholder if it has never run."""
    plan = PlatformHome(settings.HOME).services / "plan.json"
    return f"http://{HOST}:{load_document(Plan, plan).ports.web}" if plan.exists() else "URL"
