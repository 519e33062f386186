from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand
from pydantic import ValidationError

from fleet.analysis.choices import ExportChoices
from fleet.runs.selectors import find_run
from vehiclelogger.cli.console import progress_bar
from vehiclelogger.errors import FleetloopError, first_problem
from vehiclelogger.files import replacing


class Command(BaseCommand):
    help = "Export a run's frames and boxes as COCO or VOC, import labels, or score the detector against them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        export = actions.add_parser("export", help="write a zip of pictures and boxes")
        take = actions.add_parser("import", help="read labels of the exported pictures")
        for each in (export, take, actions.add_parser("score", help="print IoU, precision, recall and mAP as JSON")):
            each.add_argument("reference", metavar="RUN", help="a run's id, the start of its id, or its name")
        take.add_argument("path", type=Path, metavar="LABELS", help="a .json, an .xml, a .zip or a folder")
        export.add_argument("--out", type=Path, required=True, metavar="ZIP", dest="path")
        export.add_argument("--format", type=str.lower, choices=["coco", "voc"], help="default: coco")
        export.add_argument("--boxes", choices=["model", "imported", "none"], help="default: model")
        export.add_argument("--camera", help="default: all")
        for name, about in {"every": "between pictures (default: 1)", "start": "run time", "end": "run time"}.items():
            export.add_argument(f"--{name}", type=float, dest=f"{name}_s", metavar="SECONDS", help=about)
        export.add_argument("--blur", action="store_true", help="blur people and vehicles; a detector misses some")

    def handle(self, *, action: str, reference: str, **options: Any) -> None:
        from fleet.analysis import labels  # Arrow and pycocotools take a while to load.
        from pipelines.labels.archives import files_at

        run = find_run(reference)
        if action == "score":
            self.stdout.write(labels.score_objects(run).model_dump_json(indent=2))
        elif action == "import":
            self.stdout.write(str(labels.import_labels(run=run, files=files_at(options["path"]), by=None)))
        else:
            try:
                choices = ExportChoices(**{key: value for key, value in options.items() if value is not None})
            except ValidationError as error:
                raise FleetloopError(f"An option is wrong ({first_problem(error)}). Correct it.") from error
            with progress_bar("Exporting"), replacing(options["path"]) as temporary, temporary.open("wb") as file:
                file.writelines(labels.export_labels(run, choices))
            self.stdout.write(f"Wrote {options['path']}.")
