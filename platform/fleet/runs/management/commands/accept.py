from argparse import ArgumentParser

from fleet.runs.management.deciding import DecidingCommand
from fleet.runs.models import Drive


class Command(DecidingCommand):
    help = "Accept runs for training."
    accept = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--split", type=str.lower, choices=Drive.Split.values, help="pin the runs' drives to this split"
        )
