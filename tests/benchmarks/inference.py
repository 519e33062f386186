"""One step in the car, from a decoded 640x480 frame to the model's outputs, on one thread."""

import os
import time
from dataclasses import replace
from itertools import islice
from unittest.mock import patch

from tests.benchmarks import Result
from tests.support.data import DATA

FRAMES, ROUNDS = 250, 4
MAX_P99_MS = 25


def inference(scratch):
    """The baseline is the same network in FP32 on ONNX Runtime, given a single frame and no history.

    Speed does not depend on the weights, so they are untrained, and the encoder is quantised without the export's
    test of its error. `fp32_ms` is the step of a model for which that test refuses INT8.

    Medians are of CPU time: a busy machine interrupts a longer step more often, which would flatter the ratio.
    """
    import av
    import cv2
    import numpy as np
    import onnx

    from pipelines.quantise import quantise
    from vehiclelogger.driving.preprocess import Preprocessor
    from vehiclelogger.driving.runtime import Pilot
    from vehiclelogger.units import NS_PER_S

    with av.open(DATA / "road-drive/validation/front.mp4") as container:
        frames = list(islice(container.decode(video=0), FRAMES))
    assert (frames[0].width, frames[0].height) == (640, 480)
    bundle = _default_bundle(scratch)
    preprocess = Preprocessor(bundle.manifest.preprocessing, bundle.manifest.camera)
    small = quantise(onnx.load_from_string(bundle.encoder), map(preprocess, frames[::4]))

    def in_the_car(pilot):
        return lambda index, frame: pilot.step(round(index * NS_PER_S / bundle.manifest.rate_hz), frame)["steering"]

    steps = {
        "ours": in_the_car(Pilot(replace(bundle, encoder=small))),
        "fp32": in_the_car(Pilot(bundle)),
        "baseline": _plain(bundle),
    }
    first = {name: step(0, frames[0]) for name, step in steps.items()}
    assert np.ptp(list(first.values())) < 0.02, first

    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    cpu_ms, wall_ms = ({name: [] for name in steps} for _ in range(2))
    for _ in range(ROUNDS):
        for name, step in steps.items():
            for index, frame in enumerate(frames):
                cpu_s, wall_s = time.thread_time(), time.perf_counter()
                step(index, frame)
                cpu_ms[name].append((time.thread_time() - cpu_s) * 1000)
                wall_ms[name].append((time.perf_counter() - wall_s) * 1000)
    cv2.setNumThreads(threads)

    median_ms, p99_ms = {name: np.median(cpu_ms[name]) for name in steps}, np.percentile(wall_ms["ours"], 99)
    assert p99_ms < MAX_P99_MS, f"the 99th percentile is {p99_ms:.1f} ms"
    details = {"p99_ms": round(p99_ms, 2), "fp32_ms": round(median_ms["fp32"], 2), "steps": FRAMES * ROUNDS}
    return Result(median_ms["ours"], median_ms["baseline"], "ms", higher_is_better=False, target=2, details=details)


def _default_bundle(scratch):
    import torch

    from pipelines.datasets.files import FromFolders
    from pipelines.export import export
    from pipelines.params import Params
    from pipelines.prepare import prepare
    from pipelines.recipes import load_recipe
    from pipelines.training.network import Network
    from tests.support.datasets import dataset_of, quiet
    from tests.support.runs import make_run

    params, run = Params.load(["train.weights=null"]), make_run(scratch / "run", seconds=3, fps=20, size=(640, 480))
    recipe = load_recipe(params.recipe)
    with patch.dict(os.environ, FLEETLOOP_HOME=str(scratch)):
        prepared = prepare(dataset_of(run, train=(0, 3)), recipe, params.prepare, FromFolders([run]), quiet)
    torch.manual_seed(0)
    weights = Network(recipe, params.train, prepared.spec).state_dict()
    # Batch norms all start alike, and the exporter would merge their equal biases, as it cannot a trained model's.
    weights = {
        name: value + 0.1 * torch.rand(len(value)) if value.ndim == 1 else value for name, value in weights.items()
    }
    return export(prepared, params.train, weights, {})


def _plain(bundle):
    import cv2
    import onnxruntime
    from av.video.reformatter import VideoReformatter

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    encoder, head = (onnxruntime.InferenceSession(graph, options) for graph in (bundle.encoder, bundle.head))
    band, reformatter = bundle.manifest.preprocessing, VideoReformatter()

    def step(_, frame):
        pixels = reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()
        pixels = pixels[int(band.top * frame.height) : int(band.bottom * frame.height)]
        pixels = cv2.resize(pixels, (band.width, band.height), interpolation=cv2.INTER_AREA)
        (features,) = encoder.run(None, {"pixels": pixels[None]})
        return head.run(["steering"], {"features": features[:, None].repeat(bundle.manifest.history, 1)})[0].item()

    return step


BENCHMARKS = {"inference": inference}
