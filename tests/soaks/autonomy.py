"""Whether a model that learnt in the simulator can drive it: `python -m tests.soaks.autonomy [--minutes 30]`.

It records drives, and trains the demo's small model on them with the slit model and without. Each model then drives
unseen roads twice: as it learnt, and with the camera turned 3 degrees and 100 ms of delay. The last line is a JSON
summary, and the exit status says whether the targets were met.
"""

import argparse
import json
import math
import os
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import cv2

from pipelines.local import train_locally
from pipelines.params import DEMO_OVERRIDES, Params
from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.sim import Pinhole, closed_loop, record_drive
from vehiclelogger.sim.camera import MOUNTING

TEACHING_ROADS, TEACHING_S = (1, 2, 3, 4), 120
UNSEEN_ROADS = range(201, 207)
MODELS = {"slit": (), "no_slit": ("train.shift=0",)}
# The camera's turn in degrees, the delay in seconds, and the autonomy that the slit model must reach.
CONDITIONS = {"nominal": (0, 0.0, 0.99), "turned_and_delayed": (3, 0.1, 0.95)}


def drive(bundle, roads, seconds, turn_deg, delay_s):
    """The camera is turned to the left on one road and to the right on the next."""
    scores = []
    for road in roads:
        pilot = Pilot(bundle)
        mounting = MOUNTING.model_copy(update={"yaw_rad": math.radians(turn_deg) * (-1) ** road})
        score = closed_loop(
            lambda time_ns, frame, pilot=pilot: pilot.step(time_ns, frame)["steering"],
            seed=road,
            seconds=seconds / len(roads),
            rate_hz=bundle.manifest.rate_hz,
            camera=Pinhole(mounting=mounting),
            delay_s=delay_s,
        )
        scores.append(score)
    return {
        "autonomy": round(fmean(score.autonomy for score in scores), 4),
        "interventions": sum(score.interventions for score in scores),
        "mean_lateral_error_m": round(fmean(score.mean_lateral_error_m for score in scores), 3),
    }


def soak(folder, seconds, models, overrides):
    drives = [folder / f"road-{road}" for road in TEACHING_ROADS]
    for road, path in zip(TEACHING_ROADS, drives, strict=True):
        record_drive(path, seed=road, seconds=TEACHING_S)
    summary = {}
    for name in models:
        train_locally(drives, [], folder / name, Params.load([*DEMO_OVERRIDES, *overrides, *MODELS[name]]))
        bundle = Bundle.open(folder / name)
        summary[name] = {how: drive(bundle, UNSEEN_ROADS, seconds, *CONDITIONS[how][:2]) for how in CONDITIONS}
    met = (result["autonomy"] >= CONDITIONS[how][2] for how, result in summary.get("slit", {}).items())
    return summary | {"minutes": seconds / 60, "passed": all(met)}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soaks.autonomy", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="of each model in each condition (default 30)")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS), help="(default both)")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="a parameter of the training")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FLEETLOOP_HOME"] = folder
        summary = soak(Path(folder), arguments.minutes * 60, arguments.models, arguments.set)
    print(json.dumps(summary))
    sys.exit(not summary["passed"])


if __name__ == "__main__":
    main()
