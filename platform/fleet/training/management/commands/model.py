from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from fleet.storage import s3, store
from fleet.training import services
from fleet.training.models import TrainedModel
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import replacing, sha256_of


class Command(BaseCommand):
    help = "List the trained models, or download one's bundle."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("list", help="list the models, newest first")
        pull = actions.add_parser("pull", help="download a model's bundle")
        pull.add_argument("version", type=int)
        pull.add_argument("--out", type=Path, required=True, metavar="FILE")

    def handle(self, *, action: str, **options: Any) -> None:
        if action == "list":
            self._list()
        else:
            self._pull(services.find_model(options["version"]), Path(options["out"]))

    def _list(self) -> None:
        row = "{:<9}{:<8}{:<12}{:<18}{:<14}{}".format
        self.stdout.write(row("VERSION", "GATE", "DECISION", "TRAINED (UTC)", "COMMIT", "DATASET"))
        for model in TrainedModel.objects.select_related("dataset").defer("stretches"):
            gate = "passed" if model.gate_passed else "failed"
            decision = "in service" if model.in_service else model.decision
            trained = f"{model.created_at:%Y-%m-%d %H:%M}"
            self.stdout.write(row(model.pk, gate, decision, trained, model.commit[:12], model.dataset))

    def _pull(self, model: TrainedModel, out: Path) -> None:
        if out.is_dir():
            raise FleetloopError(f"{out} is a folder. Give --out a file's name, such as {out / 'model.bundle'}.")
        with replacing(out) as temporary:
            s3().download_file(store().bucket, model.bundle_key, str(temporary))
            if sha256_of(temporary) != model.bundle_sha256:
                raise FleetloopError(f"The stored bundle {model.bundle_key} is damaged. Restore it from a backup.")
        self.stdout.write(f"{model} is in {out}.")
