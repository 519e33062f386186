from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from fleet.storage import s3, store
from fleet.training import datasets, services, versions
from fleet.training.management.arguments import add_dataset
from fleet.training.management.following import follow, report_lines
from fleet.training.models import TrainedModel
from fleet.vehicles.management.tables import table
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import replacing, sha256_of


class Command(BaseCommand):
    help = "List the models, show or download one, or submit one that was trained elsewhere."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("list", help="list the models, newest first")
        pull = actions.add_parser("pull", help="download a model's bundle")
        pull.add_argument("version", type=int)
        pull.add_argument("--out", type=Path, required=True, metavar="FILE")
        show = actions.add_parser("show", help="print the gate's report on a model")
        show.add_argument("version", type=int)
        submit = actions.add_parser("submit", help="take a bundle that was trained elsewhere through the gate")
        submit.add_argument("bundle", type=Path)
        add_dataset(submit)
        submit.add_argument("--no-wait", action="store_true", help="queue the job and return")

    def handle(self, *, action: str, **options: Any) -> None:
        if action == "list":
            self._list()
        elif action == "show":
            self.stdout.write("\n".join(report_lines(services.find_model(options["version"]))))
        elif action == "pull":
            self._pull(services.find_model(options["version"]), Path(options["out"]))
        else:
            job = versions.submit(dataset=datasets.find_dataset(options["dataset"]), path=Path(options["bundle"]))
            self.stdout.write(f"{job} is queued to judge it for {job.dataset}.")
            if not options["no_wait"]:
                follow(job, self.stdout)

    def _list(self) -> None:
        rows = [
            (
                model.pk,
                ("shadow-only" if model.shadow_only else "passed") if model.gate_passed else "failed",
                "in service" if model.in_service else model.decision,
                f"{model.created_at:%Y-%m-%d %H:%M}",
                model.commit[:12],
                model.dataset,
                ("elsewhere" if model.trained_on_id else "elsewhere, on unknown data") if model.submitted else "here",
            )
            for model in TrainedModel.objects.select_related("dataset").defer("report")
        ]
        self.stdout.write(table(("VERSION", "GATE", "DECISION", "MADE (UTC)", "COMMIT", "DATASET", "TRAINED"), rows))

    def _pull(self, model: TrainedModel, out: Path) -> None:
        if out.is_dir():
            raise FleetloopError(f"{out} is a folder. Give --out a file's name, such as {out / 'model.bundle'}.")
        with replacing(out) as temporary:
            s3().download_file(store().bucket, model.bundle_key, str(temporary))
            if sha256_of(temporary) != model.bundle_sha256:
                raise FleetloopError(f"The stored bundle {model.bundle_key} is damaged. Restore it from a backup.")
        self.stdout.write(f"{model} is in {out}.")
