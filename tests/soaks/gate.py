"""The gate against models that were really trained: `python -m tests.soaks.gate [--seed 0]`. It takes a few minutes.

Small networks learn the simulator's roads, some with a fault. The gate must pass the sound one and fail the others,
and its re-simulation must rank five models as driving in the simulator does. The last line is a JSON summary, and the
exit status says whether all that held.
"""

import argparse
import io
import json
import os
import sys
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from pipelines.datasets.files import FromFolders
from pipelines.datasets.version import DatasetVersion
from pipelines.gate import judge
from pipelines.geometry import Warp, recovery_steering
from pipelines.params import Params
from tests.support.datasets import dataset_of, quiet
from vehiclelogger.driving.bundle import FEATURES, PIXELS, Bundle, BundleCamera, BundleManifest, Output
from vehiclelogger.driving.preprocess import Preprocessing, Preprocessor
from vehiclelogger.runs.align import values_at
from vehiclelogger.sim import Pinhole, record_drive
from vehiclelogger.sim.specification import simulated_bicycle

BAND = Preprocessing(top=0.4, bottom=1, width=96, height=32)
CAMERA = BundleCamera(name="front", width=320, height=160)
TRAINING_ROADS, TEST_ROADS, SECONDS = (1, 2, 3, 4), (5, 6), 90
BATCH = 32


@dataclass(frozen=True)
class Lesson:
    steps: int = 1200
    slit: bool = True
    labels: str = "true"
    bgr: bool = False
    motion_only: bool = False
    gain: float = 1.0
    """The share of the right steering that it is taught to give."""


FAULTS = {
    "shuffled labels": Lesson(labels="shuffled"),
    "flipped sign": Lesson(labels="flipped"),
    "swapped colours": Lesson(bgr=True),
    "copies the motion": Lesson(motion_only=True, slit=False),
}
SKILLS = {
    "sound": Lesson(),
    "briefly trained": Lesson(steps=150),
    "understeers": Lesson(steps=600, gain=0.5),
    "understeers badly": Lesson(steps=600, gain=0.25),
    "barely trained": Lesson(steps=10),
}


class Encoder(nn.Module):
    def forward(self, pixels):
        return pixels.permute(0, 3, 1, 2).flatten(1).float() / 255


class Head(nn.Module):
    """Sees the newer of two pictures, or else only the products from which their sideways flow follows."""

    def __init__(self, motion_only):
        super().__init__()
        self.motion_only = motion_only
        layers = [
            layer
            for before, after in ((3, 16), (16, 24), (24, 32))
            for layer in (nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU())
        ]
        self.layers = nn.Sequential(*layers, nn.Flatten(), nn.Linear(32 * 4 * 12, 48), nn.ReLU(), nn.Linear(48, 1))

    def forward(self, features):
        older, newer = features.view(-1, 2, 3, BAND.height, BAND.width).unbind(1)
        if self.motion_only:
            slope, change = (older + newer)[..., 2:] - (older + newer)[..., :-2], (newer - older)[..., 1:-1]
            flow = (slope * change).mean((1, 3), keepdim=True) / (slope.square().mean((1, 3), keepdim=True) + 1e-4)
            newer = flow.expand(-1, 3, -1, BAND.width)
        return self.layers(newer)[:, 0]


def examples(runs):
    """Pairs of pictures a tenth of a second apart, with the steering and the speed at the second."""
    pairs, signals, preprocess = [], [], Preprocessor(BAND, CAMERA)
    for run in runs:
        frames = {picture.time_ns: preprocess(picture.frame) for picture in run.pictures()}
        time_ns, pixels = np.array(list(frames)), np.array(list(frames.values()))
        pairs.append(np.stack([pixels[:-2], pixels[2:]], axis=1))
        signals.append(np.stack([values_at(run.signal(name), time_ns[2:]) for name in ("steering", "speed")], axis=1))
    pairs, signals = np.concatenate(pairs), np.concatenate(signals)
    labelled = np.isfinite(signals).all(axis=1)
    return pairs[labelled], *signals[labelled].T


def train(lesson, pairs, steering, speed_mps, seed):
    torch.manual_seed(seed)
    random, warp, car = np.random.default_rng(seed), Warp(Pinhole().calibration, BAND), simulated_bicycle()
    labels = {"true": steering, "shuffled": random.permutation(steering), "flipped": -steering}[lesson.labels]
    head = Head(lesson.motion_only)
    optimiser = torch.optim.AdamW(head.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.003, total_steps=lesson.steps)
    for _ in range(lesson.steps):
        rows = random.integers(len(pairs), size=BATCH)
        pictures = torch.from_numpy(pairs[rows]).permute(0, 1, 4, 2, 3).float() / 255
        pictures, targets = pictures.flip(2) if lesson.bgr else pictures, labels[rows]
        if lesson.slit:
            left_m, turn_rad = random.uniform(-0.8, 0.8, BATCH), random.uniform(-0.07, 0.07, BATCH)
            grid = torch.from_numpy(warp.grid(left_m, turn_rad))
            pictures = functional.grid_sample(pictures.flatten(1, 2), grid, padding_mode="border", align_corners=False)
            targets = targets + recovery_steering(
                left_m, turn_rad, speed_mps[rows], car.wheelbase_m, car.steering_ratio
            )
        loss = functional.mse_loss(head(pictures.reshape(BATCH, 2, -1)), torch.tensor(lesson.gain * targets).float())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return export(head.eval(), pairs[:1, 0])


@torch.no_grad()
def export(head, sample):
    """The sample agrees with the graphs, so the runtime's own check cannot be what finds a fault."""
    features = Encoder()(torch.from_numpy(sample))[:, None].repeat(1, 2, 1)
    graphs = []
    for graph, example, source, result in (
        (Encoder(), torch.from_numpy(sample), PIXELS, FEATURES),
        (head, features, FEATURES, "steering"),
    ):
        with warnings.catch_warnings(action="ignore"), io.BytesIO() as out:
            torch.onnx.export(graph, (example,), out, input_names=[source], output_names=[result], dynamo=False)
            graphs.append(out.getvalue())
    manifest = BundleManifest(
        recipe="small",
        camera=CAMERA,
        preprocessing=BAND,
        rate_hz=10,
        history=2,
        outputs=[Output(name="steering", unit="rad")],
        expected=[{"steering": head(features).item()}],
    )
    return Bundle(manifest, *graphs, sample)


def ranking(reports, check):
    """Best first: by interventions, and then by lateral error."""
    keys = (f"{check}.interventions", f"{check}.lateral_error_m")
    return sorted(SKILLS, key=lambda name: [reports[name].metrics[key] for key in keys])


def soak(folder, seed):
    training, test = (
        [record_drive(folder / str(road), seed=road, seconds=SECONDS) for road in roads]
        for roads in (TRAINING_ROADS, TEST_ROADS)
    )
    runs = dataset_of(*training, train=(0, SECONDS)).runs + dataset_of(*test, test=(0, SECONDS)).runs
    dataset, fetch = DatasetVersion(name="soak", runs=runs), FromFolders(training + test)
    data, params, reports = examples(training), Params.load(["evaluate.simulator_s=240"]), {}
    for name, lesson in (SKILLS | FAULTS).items():
        reports[name] = judge(train(lesson, *data, seed), dataset, params, fetch, quiet)
        print(name, *(f"  {check.name} {check.outcome}: {check.summary}" for check in reports[name].checks), sep="\n")

    failed = {name: [c.name for c in reports[name].checks if c.outcome == "failed"] for name in ("sound", *FAULTS)}
    resimulated, driven = ranking(reports, "resimulation"), ranking(reports, "simulator")
    met = {
        "the sound model passes": reports["sound"].passed and not reports["sound"].shadow_only,
        "every fault fails": all(failed[name] for name in FAULTS),
        "the copier's open-loop error is low": "open_loop" not in failed["copies the motion"],
        "the rankings agree": resimulated == driven,
    }
    print(json.dumps({"failed_checks": failed, "resimulation": resimulated, "simulator": driven, "met": met}))
    return all(met.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FLEETLOOP_HOME"] = scratch
        sys.exit(not soak(Path(scratch), parser.parse_args().seed))
