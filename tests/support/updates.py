"""Bundles for a platform to hold, and kills at random moments of a car's update."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace

import onnx

from tests.support.bundles import make_bundle
from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.driving.store import ModelStore
from vehiclelogger.files import sha256_of


def large_bundle(path, *, gain, megabytes):
    bundle = make_bundle(path, gain=gain)
    encoder = onnx.load_from_string(bundle.encoder)
    encoder.doc_string = "-" * megabytes * 10**6
    replace(bundle, encoder=encoder.SerializeToString()).save(path)
    return path


def approve_bundle(path, rig):
    """As if it had passed the gate. It needs the platform's database and store."""
    from fleet.storage import s3, store
    from fleet.training.models import Dataset, TrainedModel
    from fleet.training.services import approve_model

    digest = sha256_of(path)
    s3().upload_file(str(path), store().bucket, f"models/{digest}")
    facts = {"bundle_key": f"models/{digest}", "bundle_sha256": digest, "bundle_size": path.stat().st_size}
    dataset = Dataset.objects.get_or_create(name="test", rig=rig)[0]
    model = TrainedModel.objects.create(dataset=dataset, gate_passed=True, **facts)
    approve_model(model=model, by=None)
    return model


def working_version(home):
    """The car's model, once it has proved whole and given its samples' outputs."""
    model = ModelStore(home).current()
    assert sha256_of(model.path) == model.sha256
    for path in (model.path, home.models / "current.bundle"):
        Pilot(Bundle.open(path)).verify()
    return model.version


def kill_during_update(home, version, moments):
    """Start the car's worker, and kill it and its children in the middle of taking this model. Say where it stood.

    The writes that matter take milliseconds of an update's seconds. So the moment is a short, random time after a
    random one of the steps that show on the disk.
    """
    steps = {
        "verifying": lambda: (home.trust / "scratch").stat().st_mtime_ns > started_ns,
        "keeping metadata": lambda: (home.trust / "scratch/assignment.json").stat().st_mtime_ns > started_ns,
        "downloading": lambda: any(home.models.glob(f"{version}-*")),
        "checking": lambda: any(home.models.glob(f"{version}-*.bundle")),
        "switching": lambda: any(path.stat().st_mtime_ns > started_ns for path in home.models.glob(".lineup.*")),
    }
    step, started_ns = moments.choice(list(steps)), time.time_ns()
    command = [sys.executable, "-m", "vehiclelogger.sync.worker", str(home.root)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as worker:
        try:
            deadline_s, record = time.monotonic() + 120, home.models / "lineup.json"
            while record.stat().st_mtime_ns < started_ns:
                with suppress(FileNotFoundError):
                    if steps[step]():
                        break
                assert time.monotonic() < deadline_s, f"the update never got to {step}"
                time.sleep(0.0005)
            time.sleep(moments.uniform(0, {"checking": 1.0, "switching": 0.003}.get(step, 0.03)))
        finally:
            os.killpg(worker.pid, signal.SIGKILL)
    return step
