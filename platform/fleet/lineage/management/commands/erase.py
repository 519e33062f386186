from argparse import ArgumentParser
from collections.abc import Sequence

from django.core.management.base import BaseCommand

from fleet.lineage import clearing, erasing
from fleet.runs.selectors import find_run
from fleet.runs.templatetags.formats import size
from vehiclelogger.errors import FleetloopError


class Command(BaseCommand):
    help = "Erase a run and its clips for good. Without --yes it only says what would go."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("reference", metavar="RUN", help="a run's id, the start of its id, or its name")
        parser.add_argument("--reason", default="", help="why; it is kept with the record")
        parser.add_argument("--yes", action="store_true", help="erase it")

    def handle(self, *, reference: str, reason: str, yes: bool, **options: object) -> None:
        run = find_run(reference)
        going = erasing.consequences_of(run)
        lists: dict[str, Sequence[object]] = {
            "Clips that go with it": [clip.short_id for clip in going.clips],
            "Jobs that start again without it": [job.pk for job in going.jobs],
            "Dataset versions that can no longer be rebuilt": list(going.reach.versions),
            "Models that are flagged": sorted(going.reach.ways),
            "Other copies of the drive, which stay": [copy.short_id for copy in going.other_copies],
        }
        self.stdout.write(f"{run} ({run.pk}): {going.file_count} files, {size(going.size)}")
        for label, items in lists.items():
            if items:
                self.stdout.write(f"{label}: {', '.join(map(str, items))}")
        self.stdout.write("\n  - ".join(["What cannot be removed:", *erasing.WHAT_STAYS]))
        if not yes:
            raise FleetloopError("Nothing was erased. To erase it for good, add --yes.")
        for erasure in erasing.erase_run(run=run, by=None, reason=reason):
            clearing.clear(erasure)
            if erasure.problem:
                raise FleetloopError(f"{run} is erased, and its files go when the store answers. {erasure.problem}")
        clearing.clear_host()
        self.stdout.write(f"{run} is erased. Workers on other hosts clear their caches within a minute.")
