"""The commands that run a model."""

import csv
import sys
from pathlib import Path
from typing import Annotated

import typer

from vehiclelogger.cli.console import progress_bar


def predict(
    bundle: Annotated[Path, typer.Argument(help="The model's bundle.")],
    run: Annotated[Path, typer.Argument(help="The run's folder.")],
) -> None:
    """Print a model's outputs for each camera frame of a run, as CSV."""
    from vehiclelogger.driving.bundle import Bundle
    from vehiclelogger.driving.runtime import predict_run
    from vehiclelogger.runs.reader import Run

    model, recording = Bundle.open(bundle), Run.open(run)
    names = [output.name for output in model.manifest.outputs]
    duration_ns = recording.header.duration_ns
    writer = csv.writer(sys.stdout, lineterminator="\n")
    with progress_bar("Predicting") as update:
        for row, (time_ns, outputs) in enumerate(predict_run(model, recording)):
            # The header waits for the first row, so that a run which does not fit the model prints only the error.
            if row == 0:
                writer.writerow(["time_ns", *names])
            writer.writerow([time_ns, *(outputs[name] for name in names)])
            update(time_ns, duration_ns)
