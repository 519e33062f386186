from argparse import ArgumentParser
from functools import partial
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand

from fleet.runs.templatetags.formats import duration_ns
from fleet.training import datasets, versions
from fleet.training.management.arguments import add_dataset, add_overrides
from fleet.training.models import Dataset, Job
from fleet.training.parameters import by_key
from fleet.vehicles.management.tables import table
from vehiclelogger.cli.console import progress_bar
from vehiclelogger.errors import FleetloopError


class Command(BaseCommand):
    help = "List the datasets, change one's settings, or pull one to train elsewhere."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("list", help="list the datasets and their settings")

        change = actions.add_parser("set", help="change a dataset's settings; what is not named stays")
        add_dataset(change)
        add_overrides(change, "for every later job")
        change.add_argument(
            "--unset", metavar="KEY", action="extend", nargs="+", default=[], help="give a parameter its default again"
        )
        change.add_argument(
            "--train-after",
            metavar="MINUTES",
            help=f"the new driving that starts a job, or `{datasets.DEFAULT_TRIGGER}` for the platform's setting",
        )
        change.add_argument(
            "--hold-out", type=str.lower, choices=Dataset.HoldOut.values, help="what test keeps apart from training"
        )
        change.add_argument(
            "--thin-above", type=float, metavar="SIMILARITY", help="leave near-duplicates out of training; 1 keeps all"
        )

        pull = actions.add_parser("pull", help="write a dataset version with its runs into a folder")
        add_dataset(pull)
        pull.add_argument("--out", type=Path, required=True, metavar="FOLDER")
        pull.add_argument("--commit", help="an earlier version, as it was (default: a new one)")
        add_overrides(pull, "in the folder's params.yaml")

    def handle(self, *, action: str, **options: Any) -> None:
        if action == "list":
            self._list(list(Dataset.objects.all()))
            return
        dataset = datasets.find_dataset(options["dataset"])
        if action == "pull":
            self._pull(dataset, Path(options["out"]), options["overrides"], options["commit"])
            return
        datasets.configure_dataset(
            dataset=dataset,
            overrides=_changed(dataset.overrides, options["overrides"], options["unset"]),
            trigger=Dataset.Trigger.MINUTES if options["train_after"] else None,
            trigger_minutes=options["train_after"],
            hold_out=options["hold_out"],
            thin_above=options["thin_above"],
        )
        self._list([dataset])

    def _list(self, listed: list[Dataset]) -> None:
        header = ("DATASET", "RUNS", "NEW DRIVING", "TRAINS", "HOLDS OUT", "THINS", "IN SERVICE", "JOB", "PARAMETERS")
        rows = [
            (
                dataset.name,
                dataset.run_count,
                duration_ns(dataset.new_ns),
                dataset.trigger_rule,
                dataset.hold_out,
                f"above {dataset.thin_above:g}" if dataset.is_thinned else None,
                dataset.model_in_service_id,
                dataset.jobs.filter(state__in=Job.ACTIVE).values_list("pk", flat=True).first(),
                " ".join(dataset.overrides),
            )
            for dataset in listed
        ]
        self.stdout.write(table(header, rows))

    def _pull(self, dataset: Dataset, out: Path, overrides: list[str], commit: str | None) -> None:
        if commit and overrides:
            raise FleetloopError("An earlier version keeps its parameters. Leave out --set, or --commit.")
        pull = partial(versions.pull_again, commit=commit) if commit else partial(versions.pull, overrides=overrides)
        with progress_bar("Fetching") as update:
            version = pull(dataset=dataset, out=out, report=lambda done, total, _: update(done, total))
        self.stdout.write(f"Version {version.commit[:12]} of {dataset} is in {out}.")
        self.stdout.write("Run `dvc repro` there, on any machine, and then here: fleetloop model submit model.bundle")


def _changed(current: list[str], added: list[str], removed: list[str]) -> list[str]:
    overrides = by_key([*current, *added])
    if unknown := [key for key in removed if key not in overrides]:
        raise FleetloopError(f"The dataset does not set {unknown[0]!r}. `fleetloop dataset list` shows what it sets.")
    return [override for key, override in overrides.items() if key not in removed]
