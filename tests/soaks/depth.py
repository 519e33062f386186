"""Trains the depth recipe on simulated roads, and scores it in metres on others: python -m tests.soaks.depth.

The roads that it learns from and validates on are recorded without their true depth, and nothing is scaled to it.
"""

import argparse
import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from pipelines.depth.estimating import Estimator
from pipelines.depth.ground import FARTHEST_M
from pipelines.gate.intervals import ratio
from pipelines.local import train_locally
from pipelines.params import Params
from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.runs.header import MANIFEST
from vehiclelogger.runs.reader import Run
from vehiclelogger.sim import Pinhole, record_drive
from vehiclelogger.sim.truth import image_of

TRAINING, VALIDATION, UNSEEN = range(1, 31), range(101, 103), range(1000, 1010)
TARGET, WITHIN_M = 0.12, 40
EVERY = 10


def roads(folder, seeds, seconds, *, truth=False):
    paths = [folder / f"road-{seed}" for seed in seeds]
    for seed, path in zip(seeds, paths, strict=True):
        if not (path / MANIFEST).exists():
            record_drive(path, seed=seed, seconds=seconds, truth=truth)
    return paths


def depths(bundle, run):
    """The model's and the true one, at the camera's own size, twice a second."""
    estimate = Estimator(bundle)
    truths = [record for file in run.files() for record in run.read_file(file, {"truth/depth/front"})]
    for index, (picture, record) in enumerate(zip(run.pictures(), truths, strict=True)):
        if index % EVERY == 0:
            true_m = image_of(record) / 100
            yield 1 / cv2.resize(1 / estimate(picture.frame, run.header), true_m.shape[::-1]), true_m


def score(bundle, folders):
    """The mean of |estimate - truth| / truth over all pixels that truly lie within 40 m."""
    flat_m = np.minimum(Pinhole().ground_depths_m, FARTHEST_M)
    rows = defaultdict(list)
    for road, folder in enumerate(folders):
        for model_m, true_m in depths(bundle, Run.open(folder)):
            within = (true_m > 0) & (true_m <= WITHIN_M)
            is_ground = np.abs(true_m - flat_m) <= 0.02
            parts = {"all": within, "ground": within & is_ground, "not ground": within & ~is_ground}
            guesses = {"model": model_m, "flat road": flat_m}
            # KITTI's custom is to cut estimates off at the range that is scored, which forgives a missed tree.
            guesses |= {f"{name}, cut off at 40 m": np.minimum(each, WITHIN_M) for name, each in guesses.items()}
            for name, guess_m in guesses.items():
                for part, chosen in parts.items():
                    errors = np.abs(guess_m[chosen] - true_m[chosen]) / true_m[chosen]
                    rows[name, part].append((errors.sum(), chosen.sum(), road))
    pixels = {part: sum(row[1] for row in rows["model", part]) for part in ("all", "not ground")}
    return {key: ratio(*np.transpose(own)) for key, own in rows.items()}, pixels["not ground"] / pixels["all"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the roads and the model here, and reuse them")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE", help="a training parameter")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        if not (model := folder / "depth.bundle").exists():
            params = Params.load(["recipe=depth", *arguments.set])
            train_locally(roads(folder, TRAINING, 20), roads(folder, VALIDATION, 15), model, params)
        errors, share = score(Bundle.open(model), roads(folder, UNSEEN, 15, truth=True))
    print(f"Absolute relative error within {WITHIN_M} m on {len(UNSEEN)} unseen roads, with 95% intervals over roads.")
    print(f"{share:.1%} of those pixels are not ground.")
    for (name, part), error in errors.items():
        print(f"{name:<28}{part:<12}{error}")
    print(json.dumps({"abs_rel": errors["model", "all"].value, "target": TARGET}))
    return int(errors["model", "all"].value > TARGET)


if __name__ == "__main__":
    sys.exit(main())
