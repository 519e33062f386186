"""Preparing data and training on it, on road-drive. Times are CPU seconds on one thread."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from unittest.mock import patch

from tests.benchmarks import Result, best_seconds
from tests.support.data import DATA

ROAD_DRIVE = DATA / "road-drive"
WINDOWS, DECODED_WINDOWS = 2000, 20
RUNS, FRAMES_A_RUN = 51, 200
PLAIN_EPOCHS = 6


def at_home(benchmark):
    @wraps(benchmark)
    def run(scratch):
        with patch.dict(os.environ, FLEETLOOP_HOME=str(scratch / "home")):
            return benchmark(scratch)

    return run


def imported(scratch, part):
    from vehiclelogger.runs.reader import Run

    command = [sys.executable, "-m", "vehiclelogger", "import", ROAD_DRIVE / part, "--out", scratch / part]
    subprocess.run(command, check=True, capture_output=True)
    return Run.open(scratch / part)


def prepared_with_defaults(training, validation=()):
    from pipelines.datasets.files import FromFolders
    from pipelines.datasets.version import DatasetVersion
    from pipelines.params import Params
    from pipelines.prepare import prepare
    from pipelines.recipes import load_recipe
    from tests.support.datasets import dataset_of, quiet

    runs = dataset_of(*training, train=(0, 3600)).runs + dataset_of(*validation, validation=(0, 3600)).runs
    fetch = FromFolders([*training, *validation])
    return prepare(
        DatasetVersion(name="bench", runs=runs), load_recipe("steering"), Params.load().prepare, fetch, quiet
    )


@at_home
def loader(scratch):
    """The baseline seeks once for each window in an MP4 of the same frames, and converts only those that it needs."""
    import av
    import numpy as np

    from vehiclelogger.driving.preprocess import Preprocessor
    from vehiclelogger.runs.video import write_mp4

    run = imported(scratch, "validation")
    prepared = prepared_with_defaults([run])
    samples, spec, recipe = prepared.train, prepared.spec, prepared.recipe
    ends = np.random.default_rng(0).choice(samples.labelled, WINDOWS)
    write_mp4(run.encoded_pictures(), scratch / "video.mp4", width=spec.camera.width, height=spec.camera.height)
    preprocess = Preprocessor(spec.preprocessing, spec.camera)

    def windows(chosen):
        return samples.windows(chosen, recipe.frames, recipe.stride(spec.rate_hz))

    with av.open(scratch / "video.mp4") as video:
        stream = video.streams.video[0]
        stream.thread_count = 1
        stamps = [packet.pts for packet in video.demux(stream) if packet.pts is not None]

        def decode(rows):
            wanted, pictures = [stamps[row] for row in rows], {}
            video.seek(wanted[0], stream=stream)
            for frame in video.decode(stream):
                if frame.pts in wanted:
                    pictures[frame.pts] = preprocess(frame)
                if frame.pts == wanted[-1]:
                    break
            return [pictures[stamp] for stamp in wanted]

        start = time.process_time()
        decoded = [decode(rows) for rows in windows(ends[:DECODED_WINDOWS])]
        baseline_s = time.process_time() - start
    assert np.array_equal(decoded, samples.pictures(windows(ends[:DECODED_WINDOWS])))

    def load():
        for batch in np.array_split(ends, WINDOWS // 6):
            samples.pictures(windows(batch))

    ours_s = best_seconds(load, clock=time.process_time)
    details = {"frames_a_window": recipe.frames, "cache": "in the page cache"}
    return Result(WINDOWS / ours_s, DECODED_WINDOWS / baseline_s, "windows/s", True, 10, details)


@at_home
def retrain(scratch):
    """Each run is another 10 s of the drive. The baseline is the same code with an empty cache."""
    import numpy as np

    from vehiclelogger.runs.h264 import is_keyframe
    from vehiclelogger.runs.header import RunHeader
    from vehiclelogger.runs.manifest import Manifest
    from vehiclelogger.runs.messages import Samples
    from vehiclelogger.runs.reader import Run
    from vehiclelogger.runs.timing import Timing
    from vehiclelogger.runs.writer import RunWriter

    drive = imported(scratch, "train")
    pictures, steering = list(drive.encoded_pictures()), drive.signal("steering").values
    starts = [index for index, picture in enumerate(pictures[:-FRAMES_A_RUN]) if is_keyframe(picture.data)]
    runs = []
    for start in starts[:RUNS]:
        header = RunHeader(manifest=Manifest(), timing=Timing(origin_ns=pictures[start].time_ns))
        with RunWriter(scratch / str(start), header) as writer:
            for index in range(start, start + FRAMES_A_RUN):
                now = np.array([pictures[index].time_ns])
                writer.write(replace(pictures[index], stamp_ns=pictures[index].time_ns))
                writer.write(Samples("steering", "log", now, now, steering[index : index + 1]))
        runs.append(Run.open(scratch / str(start)))
    assert len(runs) == RUNS

    def timed(chosen, home):
        with patch.dict(os.environ, FLEETLOOP_HOME=str(scratch / home)):
            start = time.process_time()
            return prepared_with_defaults(chosen).train.digest(), time.process_time() - start

    timed(runs[:-1], "warm")
    (added, ours_s), (again, baseline_s) = timed(runs, "warm"), timed(runs, "cold")
    assert added == again
    return Result(ours_s, baseline_s, "s", False, 20, {"runs": RUNS, "frames_a_run": FRAMES_A_RUN})


@at_home
def train_cpu(scratch):
    """How soon each reaches the least error that the plain script ever does. Preparing data is not timed."""
    import torch

    from pipelines.params import Params
    from pipelines.train import train

    torch.set_num_threads(1)
    prepared = prepared_with_defaults([imported(scratch, "train")], [imported(scratch, "validation")])
    goal, baseline_s = min(plain_script(scratch, prepared))
    reached, start = [], time.process_time()

    def watch(_, __, metrics):
        if metrics.get("validation_steering_rmse", goal + 1) <= goal:
            reached.append((metrics["validation_steering_rmse"], time.process_time() - start))
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        train(prepared, Params.load(["train.device=cpu"]).train, watch)
    assert reached, f"the default training never reached an error of {goal:.3f}"
    rmse, ours_s = reached[0]
    return Result(ours_s, baseline_s, "s", False, 2, {"baseline_rmse": goal, "rmse": rmse})


def plain_script(scratch, prepared):
    """ImageNet's ResNet-18 on JPEGs of the same crops, with bf16 if we have it. Yields each epoch's error and time."""
    import timm
    import torch
    from PIL import Image
    from torch.utils.data import DataLoader
    from torchvision.transforms import v2

    from pipelines.training.loop import _has_bf16

    class Folder(torch.utils.data.Dataset):
        def __init__(self, name, samples, training):
            (folder := scratch / name).mkdir()
            self.items = [(folder / f"{row}.jpg", samples.labels[row, 0]) for row in samples.labelled]
            for row, (path, _) in zip(samples.labelled, self.items, strict=True):
                Image.fromarray(samples.pictures(row)).save(path, quality=95)
            normalise = v2.Normalize(timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD)
            tensor = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), normalise]
            self.training, self.transform = training, v2.Compose([v2.ColorJitter(0.4)] * training + tensor)

        def __len__(self):
            return len(self.items)

        def __getitem__(self, index):
            path, angle = self.items[index]
            picture = self.transform(Image.open(path))
            return (picture.flip(2), -angle) if self.training and torch.rand(()) < 0.5 else (picture, angle)

    torch.manual_seed(0)
    lessons = DataLoader(Folder("lessons", prepared.train, True), 64, shuffle=True, drop_last=True)
    exam = DataLoader(Folder("exam", prepared.validation, False), 64)
    start = time.process_time()
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=1).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-3, PLAIN_EPOCHS * len(lessons))

    def errors(pictures, angles):
        with torch.autocast("cpu", torch.bfloat16, _has_bf16(torch.device("cpu"))):
            return model(pictures.contiguous(memory_format=torch.channels_last))[:, 0].float() - angles

    for _ in range(PLAIN_EPOCHS):
        model.train()
        for batch in lessons:
            optimiser.zero_grad()
            errors(*batch).square().mean().backward()
            optimiser.step()
            schedule.step()
        model.eval()
        with torch.no_grad():
            rmse = torch.cat([errors(*batch) for batch in exam]).square().mean().sqrt().item()
        yield rmse, time.process_time() - start


BENCHMARKS = {"loader": loader, "retrain": retrain, "train-cpu": train_cpu}
