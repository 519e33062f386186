"""Preparing data and training on it, on road-drive. Times are CPU seconds on one thread, except on a GPU."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from unittest.mock import patch

from tests.benchmarks import NotRunError, Result, best_seconds
from tests.support.data import DATA

ROAD_DRIVE = DATA / "road-drive"
WINDOWS, DECODED_WINDOWS = 2000, 20
RUNS, FRAMES_A_RUN = 51, 200
PLAIN_EPOCHS = 6
GPU_BATCH, GPU_WARM_UP_STEPS, GPU_STEPS, MAX_WORKERS = 512, 50, 250, 16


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


def prepared_with_defaults(training, validation=(), overrides=()):
    from pipelines.datasets.files import FromFolders
    from pipelines.datasets.version import DatasetVersion
    from pipelines.params import Params
    from pipelines.prepare import prepare
    from pipelines.recipes import load_recipe
    from tests.support.datasets import dataset_of, quiet

    runs = dataset_of(*training, train=(0, 3600)).runs + dataset_of(*validation, validation=(0, 3600)).runs
    fetch = FromFolders([*training, *validation])
    return prepare(
        DatasetVersion(name="bench", runs=runs), load_recipe("steering"), Params.load(overrides).prepare, fetch, quiet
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
    goal, baseline_s = min(plain_epochs(scratch, prepared))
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


def plain_epochs(scratch, prepared):
    """Yields the plain script's error and time after each epoch on the CPU."""
    import torch
    from torch.utils.data import DataLoader

    from tests.benchmarks._plain import Folder, Learner

    lessons = DataLoader(Folder(scratch / "lessons", prepared.train, True), 64, shuffle=True, drop_last=True)
    exam = DataLoader(Folder(scratch / "exam", prepared.validation, False), 64)
    start = time.process_time()
    learner = Learner(torch.device("cpu"), PLAIN_EPOCHS * len(lessons))
    for _ in range(PLAIN_EPOCHS):
        for batch in lessons:
            learner.learn(batch)
        yield learner.rmse(exam), time.process_time() - start


@at_home
def train_gpu(scratch):
    """Frames a second at 128x256 by the wall clock, with reading and augmentation. Each trains its own network."""
    import torch

    if not torch.cuda.is_available():
        raise NotRunError("torch finds no GPU")
    prepared = prepared_with_defaults([imported(scratch, "train")], (), ["prepare.height=128", "prepare.width=256"])
    device, workers = torch.device("cuda"), min(len(os.sched_getaffinity(0)), MAX_WORKERS)
    ours, baseline = our_pace(prepared, device), plain_pace(scratch, prepared, device, workers)
    details = {"gpu": torch.cuda.get_device_name(), "batch": GPU_BATCH, "baseline_workers": workers}
    return Result(ours, baseline, "frames/s", True, 3, details)


def our_pace(prepared, device):
    """The drive is repeated so that, as with a fleet's data, no epoch ends among the timed steps."""
    import numpy as np

    from pipelines.params import Params
    from pipelines.train import train

    samples, pace = prepared.train, Pace(device)
    repeats = (GPU_STEPS + 1) * GPU_BATCH // len(samples) + 1
    columns = "places", "starts", "labels", "label_rates", "speed_mps"
    repeated = replace(samples, **{name: np.concatenate([getattr(samples, name)] * repeats) for name in columns})
    params = Params.load([f"train.device={device.type}", f"train.batch_size={GPU_BATCH}", "train.epochs=1"]).train
    train(replace(prepared, train=repeated), params, lambda done, *_: pace.note(done))
    return pace.frames_per_s


def plain_pace(scratch, prepared, device, workers):
    import torch
    from torch.utils.data import DataLoader, RandomSampler

    from tests.benchmarks._plain import Folder, Learner

    folder = Folder(scratch / "lessons", prepared.train, True)
    sampler = RandomSampler(folder, num_samples=GPU_STEPS * GPU_BATCH)
    lessons = DataLoader(folder, GPU_BATCH, sampler=sampler, num_workers=workers, pin_memory=True)
    learner, pace = Learner(device, GPU_STEPS), Pace(device)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        for done, batch in enumerate(lessons, 1):
            learner.learn(batch)
            pace.note(done)
    return pace.frames_per_s


class Pace:
    """Times the steps after the warm-up. A GPU lags behind its host, so it is waited for at both ends."""

    def __init__(self, device):
        self._device, self._times_s = device, []

    def note(self, done):
        import torch

        if done in (GPU_WARM_UP_STEPS, GPU_STEPS):
            torch.get_device_module(self._device).synchronize()
            self._times_s.append(time.perf_counter())

    @property
    def frames_per_s(self):
        start_s, end_s = self._times_s
        return (GPU_STEPS - GPU_WARM_UP_STEPS) * GPU_BATCH / (end_s - start_s)


BENCHMARKS = {"loader": loader, "retrain": retrain, "train-cpu": train_cpu, "train-gpu": train_gpu}
