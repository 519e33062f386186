from argparse import ArgumentParser

from django.core.management.base import BaseCommand

from fleet.training import services
from fleet.training.models import Job
from vehiclelogger.errors import FleetloopError


class Command(BaseCommand):
    help = "Cancel a training job, whether it is queued or running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("number", metavar="JOB", nargs="?", type=int, help="default: the only unfinished one")

    def handle(self, *, number: int | None, **options: object) -> None:
        found = list(Job.objects.filter(state__in=Job.ACTIVE) if number is None else Job.objects.filter(pk=number))
        if not found:
            missing = "unfinished job" if number is None else f"job {number}"
            raise FleetloopError(f"There is no {missing}. `fleetloop dataset list` shows those that are under way.")
        if len(found) > 1:
            choices = ", ".join(f"{job.pk} ({job.dataset})" for job in found)
            raise FleetloopError(f"Several jobs are unfinished. Name one of: {choices}.")
        services.cancel_job(job=found[0], by=None)
        self.stdout.write(f"{found[0]} is cancelled.")
