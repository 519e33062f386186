"""Arguments that several commands take."""

from argparse import ArgumentParser


def add_dataset(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", nargs="?", default="", help="its name, or the start of it (default: the only one)")


def add_overrides(parser: ArgumentParser, scope: str) -> None:
    parser.add_argument(
        "--set",
        dest="overrides",
        metavar="KEY=VALUE",
        action="extend",
        nargs="+",
        default=[],
        help=f"change a parameter {scope}, such as train.epochs=3",
    )
