"""Whether a `waypoints` model can drive towns that it never saw: `python -m tests.soaks.town`.

It records the expert in some towns, trains through a platform of its own, and lets the exported model drive 50 routes
in other towns. It prints each figure, then a JSON summary, and the exit status says whether the targets were met.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.runs.messages import Record
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.sim.town import Animation, drive_route, drive_routes, record_town, summarise
from vehiclelogger.sim.town.referee import TASKS

RUN_S, RECORDING_HZ = 119.8, 10
HELD_OUT_RUNS = 4
ROUTES = range(9000, 9050)
"""No design was chosen by these. For trying things, give --first-route."""
MODELS = {
    "full": (),
    "no_map": ("train.without=route_map",),
    "no_camera": ("train.without=camera",),
    "no_withholding": ("train.withholding=0",),
}
MOST_MINUTES = 90


def record(folder, seed):
    cv2.setNumThreads(1)
    if not (path := folder / f"town-{seed:03d}").exists():
        record_town(path, seed=seed, seconds=RUN_S, rate_hz=RECORDING_HZ)
    return path


def splits_of(runs):
    held = HELD_OUT_RUNS
    return {"test": runs[:held], "validation": runs[held : 2 * held], "train": runs[2 * held :]}


@contextmanager
def on_a_platform(folder, runs):
    """Gives a function that trains a model into a bundle, and says whether it passed the gate."""
    from tests.support.platform import Platform

    with (
        tempfile.TemporaryDirectory(dir=folder) as home,
        Platform(home, FLEETLOOP_TRAIN_AFTER_MINUTES="10000").serving() as platform,
    ):
        for split, paths in splits_of(runs).items():
            ids = [line.split()[-1].rstrip(".") for line in platform("import", *paths).splitlines()]
            platform("accept", *ids, "--split", split)

        def train(overrides, out):
            command = [*platform.command, "train", "--set", *overrides]
            passed = subprocess.run(command, env=platform.environment, check=False).returncode == 0
            platform("model", "pull", platform("model", "list").splitlines()[1].split()[0], "--out", out)
            return passed

        yield train


@contextmanager
def alone(folder, runs):
    """The same with no platform, and so with no gate."""

    def train(overrides, out):
        splits = splits_of(runs)
        command = ["train", "--train", *splits["train"], "--validate", *splits["validation"], "--out", out]
        environment = os.environ | {"FLEETLOOP_HOME": str(folder)}
        subprocess.run([sys.executable, "-m", "pipelines", *command, "--set", *overrides], env=environment, check=True)

    yield train


def pilot_of(path):
    return Pilot(Bundle.open(path))


class Deprived:
    """A model as it was trained, in a car that has no route or a black camera."""

    def __init__(self, path, lacking):
        self._pilot, self._lacking = pilot_of(path), lacking

    def observe(self, message):
        if not (self._lacking == "map" and isinstance(message, Record)):
            self._pilot.observe(message)

    def step(self, time_ns, frame):
        if self._lacking == "camera":
            frame = from_rgb(np.zeros((frame.height, frame.width, 3), np.uint8))
        return self._pilot.step(time_ns, frame)


def drive(path, seeds, processes, lacking=None):
    scores = []
    for score in drive_routes(partial(Deprived, path, lacking), seeds, processes=processes, rate_hz=RECORDING_HZ):
        scores.append(score)
        if score.driving_score < 100:
            offences = "".join(f", {offence} at {time_s:.0f} s" for offence, time_s in score.infractions)
            print(f"  route {score.seed}: {score.driving_score:.0f}, {score.ending} at {score.seconds:.0f} s{offences}")
    return summarise(scores)


def targets(figures):
    """Whether each is met."""

    def share(task):
        return figures[f"{task}_right"] / max(figures[f"{task}_met"], 1)

    return {
        "completion of 95%": figures["completion"] >= 0.95,
        "the right way at 98% of junctions": share("junctions") >= 0.98,
        "a stop at 95% of red lights": share("red_lights") >= 0.95,
        "no pedestrian hit": figures["pedestrian_infractions"] == 0,
        "a driving score of 90": figures["driving_score"] >= 90,
        f"training in {MOST_MINUTES} minutes": figures["training_minutes"] <= MOST_MINUTES,
        "the gate": figures["gate_passed"] is not False,
    }


def report(name, figures):
    print(f"{name}: driving score {figures['driving_score']:.1f}, completion {figures['completion']:.1%}")
    for task, words in TASKS.items():
        print(f"  {words}: {figures[f'{task}_right']} of {figures[f'{task}_met']}")
    for key in (key for key in figures if key.endswith("_infractions")):
        print(f"  {key.replace('_', ' ').capitalize()}: {figures[key]}", flush=True)


def soak(folder, arguments):
    with ProcessPoolExecutor(arguments.processes, multiprocessing.get_context("spawn")) as pool:
        runs = list(pool.map(partial(record, folder), range(1, arguments.runs + 1)))
    seeds, summary = range(arguments.first_route, arguments.first_route + len(ROUTES)), {}
    with (alone if arguments.no_platform else on_a_platform)(folder, runs) as train:
        for name in arguments.models:
            bundle, started = folder / f"{name}.bundle", time.monotonic()
            passed = train(
                ["recipe=waypoints", f"prepare.rate_hz={RECORDING_HZ}", *MODELS[name], *arguments.set], bundle
            )
            training = {"gate_passed": passed, "training_minutes": round((time.monotonic() - started) / 60, 1)}
            summary[name] = drive(bundle, seeds, arguments.processes) | training
            report(name, summary[name])
            for lacking in arguments.lacking:
                summary[key := f"{name} lacking its {lacking}"] = drive(bundle, seeds, arguments.processes, lacking)
                report(key, summary[key])
    if arguments.animation:
        with Animation(arguments.animation) as film:
            drive_route(
                pilot_of(folder / f"{arguments.models[0]}.bundle"), seed=seeds[0], rate_hz=RECORDING_HZ, watch=film
            )
    missed = [target for target, is_met in targets(summary["full"]).items() if not is_met] if "full" in summary else []
    return summary | {"missed": missed, "passed": not missed}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soaks.town", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["full"], help="the others are ablations")
    parser.add_argument("--lacking", nargs="+", choices=("map", "camera"), default=[], help="also drive without it")
    parser.add_argument("--runs", type=int, default=80, help="of two minutes, each in another town (default 80)")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="a parameter of the training")
    parser.add_argument("--first-route", type=int, default=ROUTES[0], metavar="SEED", help="drive other routes")
    parser.add_argument("--no-platform", action="store_true", help="train with `python -m pipelines`, as on a GPU host")
    parser.add_argument("--processes", type=int, default=os.cpu_count(), help="that record and drive")
    parser.add_argument("--folder", type=Path, help="keep the runs and bundles here, and use the runs that are there")
    parser.add_argument("--animation", type=Path, metavar="FILE", help="film the first route, as .webp or .mp4")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        summary = soak((arguments.folder or Path(scratch)).resolve(), arguments)
    print(json.dumps(summary))
    sys.exit(not summary["passed"])


if __name__ == "__main__":
    main()
