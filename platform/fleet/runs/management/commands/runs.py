from django.core.management.base import BaseCommand

from fleet.runs.selectors import listed_runs
from fleet.runs.templatetags.formats import duration_ns
from fleet.vehicles.management.tables import table


class Command(BaseCommand):
    help = "List the runs, newest first, without clips."

    def handle(self, **options: object) -> None:
        rows = [
            (run.short_id, run.name, run.vehicle, duration_ns(run.length_ns), run.state, run.review, run.drive.split)
            for run in listed_runs().filter(cut_from=None).iterator()
        ]
        if rows:
            self.stdout.write(table(("ID", "NAME", "VEHICLE", "LENGTH", "FILES", "REVIEW", "SPLIT"), rows))
        else:
            self.stdout.write("No runs yet. Drive an enrolled car, or use `fleetloop import`.")
