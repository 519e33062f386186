from argparse import ArgumentParser

from django.conf import settings
from django.core.management.base import BaseCommand

from fleet.home import PlatformHome
from fleet.stack.plan import HOST, Plan
from fleet.vehicles import groups, services, tokens
from fleet.vehicles.management.tables import table
from fleet.vehicles.models import Group, Vehicle
from fleet.vehicles.selectors import listed_vehicles
from vehiclelogger.runs.header import load_document


class Command(BaseCommand):
    help = "Add, list and group vehicles, and look after their credentials."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("add", help="add a vehicle and print its one-time code").add_argument("name", metavar="NAME")
        actions.add_parser("code", help="issue a new code for a vehicle").add_argument("name", metavar="NAME")
        for name, purpose in (("rotate", "have a car take a new credential"), ("revoke", "shut a car out at once")):
            actions.add_parser(name, help=purpose).add_argument("name", metavar="NAME")
        group = actions.add_parser("group", help="move a vehicle to a group, which is made if it is new")
        group.add_argument("name", metavar="NAME")
        group.add_argument("group", metavar="GROUP", nargs="?", help="leave it out for no group")
        actions.add_parser("list", help="list the vehicles")

    def handle(self, *, action: str, name: str = "", group: str | None = None, **options: object) -> None:
        if action == "add":
            self._show_code(*services.add_vehicle(name=name))
        elif action == "code":
            vehicle = services.find_vehicle(name=name)
            self._show_code(vehicle, services.issue_code(vehicle=vehicle))
        elif action == "rotate":
            tokens.rotate_credential(vehicle=(vehicle := services.find_vehicle(name=name)), by=None)
            self.stdout.write(f"{vehicle} takes a new credential when it next reports.")
        elif action == "revoke":
            tokens.revoke_credential(vehicle=(vehicle := services.find_vehicle(name=name)), by=None)
            self.stdout.write(f"{vehicle} is shut out until it enrols with a new code.")
        elif action == "group":
            vehicle = services.find_vehicle(name=name)
            groups.move(vehicles=[vehicle], group=_group(group) if group else None, by=None)
            self.stdout.write(f"{vehicle} is in {vehicle.group or 'no group'}.")
        elif vehicles := listed_vehicles():
            rows = [(car.name, car.group, _state(car), car.logger_version, car.model_version) for car in vehicles]
            self.stdout.write(table(("NAME", "GROUP", "STATE", "LOGGER", "MODEL"), rows))
        else:
            self.stdout.write("No vehicles yet. Add one with `fleetloop vehicle add NAME`.")

    def _show_code(self, vehicle: Vehicle, code: str) -> None:
        self.stdout.write(f"The code for {vehicle} is {code}")
        self.stdout.write(f"It works once, within {services.CODE_LIFETIME_H} hours. Run this in the car:")
        self.stdout.write(f"  {services.enrol_command(url=settings.PUBLIC_URL or _served_at(), code=code)}")


def _group(name: str) -> Group:
    return Group.objects.filter(name__iexact=" ".join(name.split())).first() or groups.add_group(name=name, by=None)


def _state(vehicle: Vehicle) -> str:
    if vehicle.revoked:
        return "revoked"
    if not vehicle.enrolled_at:
        return "not enrolled"
    return "online" if vehicle.online else "offline"


def _served_at() -> str:
    """Where `fleetloop serve` listens in this home; a placeholder if it has never run."""
    plan = PlatformHome(settings.HOME).services / "plan.json"
    return f"http://{HOST}:{load_document(Plan, plan).ports.web}" if plan.exists() else "URL"
