import hashlib
import os
import shlex
from pathlib import Path
from uuid import uuid4

import pytest
import yaml
from django.db import connection
from django.utils import timezone

from fleet.accounts.models import User
from fleet.runs.declaring import declare_run
from fleet.runs.models import Run
from fleet.runs.services import review_runs
from fleet.training import datasets, tasks
from fleet.training.models import Job, TrainedModel, Version
from pipelines import outputs
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Camera, Manifest, SealedFile, Vehicle
from vehiclelogger.runs.timing import Timing
from vehiclelogger.units import NS_PER_S


@pytest.fixture(autouse=True)
def sent(monkeypatch):
    """The ids of the jobs handed to the broker. Each test delivers them itself, as often as it likes."""
    ids = []
    monkeypatch.setattr(tasks.run_job, "delay", ids.append)
    monkeypatch.delenv("FLEETLOOP_TRAIN_AFTER_MINUTES", raising=False)
    return ids


@pytest.fixture
def add_run(db):
    """Enter a run as ingest leaves it. Without a header it is only listed: it has no files in the store."""
    # MLflow outlives a test's database, so each test's datasets need names of their own.
    vehicle = Vehicle(model=f"Car {uuid4().hex[:6]}")

    def add_run(minutes=1, *, header=None, streams=("steering",), car=None, start_s=0, **facts):
        tracks = {"signals": dict.fromkeys(streams, 100), "camera-front": {}}
        span = {"start_ns": start_s * NS_PER_S, "end_ns": round((start_s + minutes * 60) * NS_PER_S)}
        files = [
            SealedFile(path=f"segments/00000/{track}.mcap", sha256="0" * 64, size=1, streams=counts, **span)
            for track, counts in tracks.items()
        ]
        manifest = Manifest(vehicle=vehicle, cameras={"front": Camera(width=96, height=64)}, files=files, **facts)
        header = header or RunHeader(manifest=manifest, timing=Timing(origin_ns=0))
        declare_run(header=header, vehicle=car)
        Run.objects.filter(pk=header.manifest.id).update(state=Run.State.READY)
        return Run.objects.get(pk=header.manifest.id)

    return add_run


@pytest.fixture
def accept(add_run):
    def accept(*args, split="", **kwargs):
        run = add_run(*args, **kwargs)
        review_runs(runs=[run], accept=True, by=None, split=split)
        return run

    return accept


@pytest.fixture
def dataset(accept):
    return datasets.dataset_for(run=accept(2, name="Coast road"))


@pytest.fixture
def viewer(db):
    return User.objects.create_user("viewer")


@pytest.fixture
def add_model(dataset):
    def add_model(passed=True, content=b"bundle", checks=(), **fields):
        check = outputs.Check(name="beats_straight", outcome="passed" if passed else "failed", summary="It <b>steers.")
        report = outputs.GateReport(checks=(check, *checks))
        sha256 = hashlib.sha256(content).hexdigest()
        version = Version.objects.create(dataset=dataset, commit=uuid4().hex.ljust(40, "c"), test_ns=10**10)
        for run in Run.objects.all():
            version.stretches.create(run_id=run.pk, start_ns=0, end_ns=10**10, split="test")
        return TrainedModel.objects.create(
            dataset=dataset,
            job=Job.objects.create(dataset=dataset, state=Job.State.SUCCEEDED, due_at=timezone.now()),
            bundle_key=f"models/{sha256}.bundle",
            bundle_sha256=sha256,
            bundle_size=len(content),
            gate_passed=passed,
            shadow_only=report.shadow_only,
            report=report.model_dump_json(),
            commit=version.commit,
            **{"judged_on": version, "trained_on": version} | fields,
        )

    return add_model


@pytest.fixture
def compared_model(add_model):
    """Its report has intervals, slices and the figures of a model in service, and no closed-loop result."""
    measured = {"figures": {"rmse": 0.05123}, "intervals": {"rmse": (0.04, 0.06)}, "in_service": {"rmse": 0.08}}
    part = outputs.Slice(kind="vehicle", name="<u>van", figures={"rmse": 0.07}, in_service={"rmse": 0.09})
    checks = [
        outputs.Check(name="open_loop", outcome="passed", summary="It is close.", slices=[part], **measured),
        outputs.Check(name=outputs.RESIMULATION, outcome="not run", summary="No calibration.", required=False),
    ]
    route = {"test_m": 2000, "seen_m": 500, "unplaced_runs": 0}
    return add_model(checks=checks, compared_with=add_model(), route=route)


@pytest.fixture
def backends(transactional_db, services, mlflow_uri, settings, tmp_path):
    settings.MLFLOW_TRACKING_URI, settings.HOME = mlflow_uri, tmp_path / "home"
    return services


@pytest.fixture
def database_url(transactional_db):
    """By which another process reaches the test's database."""
    name, server = connection.settings_dict["NAME"], os.environ.get("FLEETLOOP_TEST_DATABASE_URL")
    return f"{server.rpartition('/')[0]}/{name}" if server else f"sqlite:///{name}"


@pytest.fixture
def mlflow(mlflow_uri):
    from mlflow import MlflowClient

    return MlflowClient(mlflow_uri, mlflow_uri)


@pytest.fixture
def control(backends, tmp_path, monkeypatch):
    """Real DVC, git, S3 and MLflow around stand_in.py. Returns the folder that steers it."""
    stage = {
        "cmd": shlex.join(["python", str(Path(__file__).with_name("stand_in.py")), str(tmp_path)]),
        "deps": ["dataset.json"],
        "outs": ["model.bundle"],
        "metrics": [{"gate.json": {"cache": False}}],
    }
    (tmp_path / "dvc.yaml").write_text(yaml.safe_dump({"stages": {"train": stage}}))
    (tmp_path / "pids").touch()
    monkeypatch.setattr(outputs, "PIPELINE_SOURCE", tmp_path / "dvc.yaml")
    yield tmp_path
    (tmp_path / "hold").unlink(missing_ok=True)
