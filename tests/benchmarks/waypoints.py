"""A step of a `waypoints` model in the car, on one core: frame, speed, fix and route in, steering and pedals out."""

import os
import time
from unittest.mock import patch

from tests.benchmarks import Result

SECONDS, RATE_HZ, CAMERA_SIZE = 10, 20, (640, 320)


def waypoints_step(scratch):
    """The baseline runs the same network in torch, on each step's whole window. The weights are random."""
    import cv2
    import numpy as np
    import torch

    from pipelines.datasets.files import FromFolders
    from pipelines.export import export
    from pipelines.params import Params
    from pipelines.prepare import prepare
    from pipelines.recipes import load_recipe
    from pipelines.training.network import Network, to_inputs, to_pictures
    from tests.support.datasets import dataset_of, quiet
    from vehiclelogger.driving.preprocess import Preprocessor
    from vehiclelogger.driving.runtime import Pilot
    from vehiclelogger.driving.senses import RecordedSenses
    from vehiclelogger.navigation.following import follow
    from vehiclelogger.navigation.paths import paths_in
    from vehiclelogger.sim.town import record_town, town_camera

    run = record_town(scratch / "run", seed=1, seconds=SECONDS, cameras={"front": town_camera(CAMERA_SIZE)})
    recipe, params = load_recipe("waypoints"), Params.load(["recipe=waypoints"])
    with patch.dict(os.environ, FLEETLOOP_HOME=str(scratch)):
        prepared = prepare(dataset_of(run, train=(0, SECONDS)), recipe, params.prepare, FromFolders([run]), quiet)
    spec, network = prepared.spec, Network(recipe, params.train, prepared.spec).eval()
    assert spec.rate_hz == RATE_HZ
    pilot, pictures = Pilot(export(prepared, params.train, network.state_dict(), {})), list(run.pictures())
    preprocess, seen = Preprocessor(spec.preprocessing, spec.camera), []

    @torch.inference_mode()
    def in_torch(time_ns, frame, senses):
        seen.append(preprocess(frame))
        window = ([seen[0]] * spec.history + seen)[-spec.history :]
        inputs, stride = senses.at(time_ns), recipe.stride(RATE_HZ)
        features = network.encode(to_pictures(torch.from_numpy(np.stack(window[::stride]))))
        given = to_inputs({name: torch.from_numpy(each)[None] for name, each in inputs.items()})
        values = network.head(features.repeat_interleave(stride, dim=0)[None], given)[0].tolist()
        path = paths_in(dict(zip(spec.predicted, values, strict=True)))[0]
        return follow(path, float(inputs["speed"][0]), spec.paths.chassis)

    def timed(step):
        senses, steps_ms, steering = RecordedSenses(spec, run), [], []
        for picture in pictures:
            start = time.process_time()
            steering.append(step(picture.time_ns, picture.frame, senses)["steering"])
            steps_ms.append(1000 * (time.process_time() - start))
        return steps_ms, steering

    threads = torch.get_num_threads(), cv2.getNumThreads()
    try:
        torch.set_num_threads(1)
        cv2.setNumThreads(1)
        (ours_ms, ours), (theirs_ms, theirs) = timed(pilot.step), timed(in_torch)
    finally:
        torch.set_num_threads(threads[0])
        cv2.setNumThreads(threads[1])
    np.testing.assert_allclose(ours, theirs, atol=1e-3)
    slow_ms = float(np.quantile(ours_ms, 0.99))
    details = {"p99_ms": round(slow_ms, 2), "holds_20_hz": slow_ms < 1000 / RATE_HZ, "camera": list(CAMERA_SIZE)}
    return Result(float(np.median(ours_ms)), float(np.median(theirs_ms)), "ms of CPU", False, 1.0, details)


BENCHMARKS = {"waypoints-step": waypoints_step}
