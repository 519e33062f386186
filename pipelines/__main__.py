"""`python -m pipelines`. It uses argparse, because an option of typer's cannot take a list of paths."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from pipelines.outputs import STAGES
from vehiclelogger.cli.console import say
from vehiclelogger.errors import FleetloopError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m pipelines", description="Train driving models.")
    commands = parser.add_subparsers(dest="command", required=True)

    about = "Train a model from run folders and write its bundle. Needs no platform."
    train = commands.add_parser("train", help=about, description=about)
    train.add_argument(
        "--train", type=Path, nargs="+", action="extend", required=True, metavar="RUN", help="runs to learn from"
    )
    train.add_argument(
        "--validate",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="RUN",
        help="runs that choose the best epoch (default: a tenth of the training runs)",
    )
    train.add_argument("--out", type=Path, required=True, metavar="BUNDLE", help="the file to write")
    train.add_argument("--recipe", metavar="NAME", help="the family of model, or a Python file (default: steering)")
    train.add_argument(
        "--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="a parameter, such as train.epochs=3"
    )

    about = "Draw where in a frame a model looks, by Grad-CAM."
    explain = commands.add_parser("gradcam", help=about, description=about)
    explain.add_argument("bundle", type=Path)
    explain.add_argument("run", type=Path)
    explain.add_argument("--at", type=float, required=True, metavar="SECONDS", help="the frame's time in the run")
    explain.add_argument("--output", metavar="NAME", help="the model's output to explain (default: its first)")
    explain.add_argument("--out", type=Path, required=True, metavar="PNG", help="the picture to write")

    about = "Run an analyser over a run folder's video, and print where each file's layer lies. Needs no platform."
    analyse = commands.add_parser("analyse", help=about, description=about)
    analyse.add_argument("run", type=Path)
    analyse.add_argument("--analyser", default="objects", metavar="NAME", help="or a Python file (default: objects)")
    analyse.add_argument("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="a setting of it")
    analyse.add_argument("--out", type=Path, metavar="FOLDER", help="where `layers` goes (default: the run's folder)")

    about = "Print IoU, precision, recall and mAP of boxes against labels, as JSON."
    compare = commands.add_parser("score", help=about, description=about)
    compare.add_argument("labels", type=Path, help="COCO's .json, VOC's .xml, or a .zip or a folder of either")
    compare.add_argument("found", type=Path, help="the same, or a list of COCO results")

    about = "Run one stage in a checkout of a dataset version, as `dvc repro` does."
    commands.add_parser("stage", help=about, description=about).add_argument("name", choices=STAGES)
    return parser


def _analyse(arguments: argparse.Namespace) -> None:
    from pipelines.analysers import load_analyser
    from pipelines.layers.local import analyse_run
    from vehiclelogger.runs.reader import Run

    configured = load_analyser(arguments.analyser).with_settings(
        dict(each.partition("=")[::2] for each in arguments.set)
    )
    for _, path in analyse_run(Run.open(arguments.run), configured, arguments.out or arguments.run):
        print(path, flush=True)


def _run(arguments: argparse.Namespace) -> None:
    if arguments.command == "stage":
        from pipelines.stages import run_stage

        run_stage(arguments.name, Path.cwd())
    elif arguments.command == "analyse":
        _analyse(arguments)
    elif arguments.command == "score":
        from pipelines.labels.archives import files_at, read_labels
        from pipelines.labels.scoring import score

        truth = files_at(arguments.labels)
        print(score(read_labels(truth), read_labels(files_at(arguments.found), truth)).model_dump_json(indent=2))
    elif arguments.command == "gradcam":
        from pipelines.gradcam import draw

        say(draw(arguments.bundle, arguments.run, arguments.at, arguments.output, arguments.out))
    else:
        from pipelines.local import train_locally
        from pipelines.params import Params

        params = Params.load([*arguments.set, *([f"recipe={arguments.recipe}"] if arguments.recipe else [])])
        train_locally(arguments.train, arguments.validate, arguments.out, params)


def main(argv: Sequence[str] | None = None) -> int:
    try:
        _run(_parser().parse_args(argv))
    except FleetloopError as error:
        say(str(error))
        return 1
    except OSError as error:
        say(f"A file cannot be used ({error}). Check its path, its permissions and the room on its disk.")
        return 1
    except KeyboardInterrupt:
        say("Stopped. The same command goes on from the last checkpoint.")
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
