import math
from argparse import ArgumentParser
from pathlib import Path

from django.core.management.base import BaseCommand

from fleet.review.stored import span_ns
from fleet.runs.selectors import find_run
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import replacing


class Command(BaseCommand):
    help = "Export a run's depth as pseudo-lidar: an MCAP file of Foxglove's PointCloud messages."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("run", help="its name or id")
        parser.add_argument("--out", type=Path, required=True, metavar="MCAP", help="the file to write")
        parser.add_argument("--start", type=float, metavar="SECONDS", help="default: the run's start")
        parser.add_argument("--end", type=float, metavar="SECONDS", help="default: its end")

    def handle(self, *, run: str, out: Path, start: float | None, end: float | None, **options: object) -> None:
        from fleet.depth.selectors import point_clouds  # Video and Arrow take a while to load.

        if not math.isfinite((start or 0) + (end or 0)):
            raise FleetloopError("--start and --end are times in seconds, such as 12.5. Correct them.")
        chunks = point_clouds(find_run(run), *span_ns(start, end))
        with replacing(out) as temporary, temporary.open("wb") as file:
            file.writelines(chunks)
        self.stdout.write(f"Wrote {out}. Open it in Foxglove's 3D panel.")
