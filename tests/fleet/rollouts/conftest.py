import hashlib
import json
from itertools import count
from uuid import uuid4

import pytest
from django.test import Client
from tuf.api.exceptions import DownloadHTTPError
from tuf.ngclient import FetcherInterface, Updater

from fleet.rollouts import planning, tasks
from fleet.rollouts.metadata import pinned_root
from fleet.rollouts.models import Assignment
from fleet.runs.declaring import declare_run
from fleet.storage import s3, store
from fleet.training.models import Dataset, TrainedModel
from fleet.training.services import approve_model
from fleet.vehicles.groups import move
from fleet.vehicles.models import Group
from fleet.vehicles.services import add_vehicle, enrol, set_rig
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Manifest, ModelRecord
from vehiclelogger.runs.timing import Timing
from vehiclelogger.sync.protocol import API_PREFIX, ASSIGNMENT_TARGET, Instructions, Lineup, Report, bundle_target


@pytest.fixture(autouse=True)
def _own_keys(db, settings, tmp_path):
    settings.HOME = tmp_path / "platform"


class Car(FetcherInterface):
    """An enrolled vehicle with python-tuf's own client, which keeps what it has verified."""

    def __init__(self, name, rig, group, folder):
        self.vehicle, self.token = enrol(code=add_vehicle(name=name)[1], logger_version="test")
        self.root = pinned_root().encode()
        self.folder = folder
        folder.mkdir()
        if group:
            move(vehicles=[self.vehicle], group=Group.objects.get_or_create(name=group)[0], by=None)
        set_rig(vehicle=self.vehicle, rig=rig)

    @property
    def client(self):
        return Client(headers={"Authorization": f"Bearer {self.token}"})

    def get(self, path, **headers):
        return self.client.get(f"/{API_PREFIX}trust/{path}", headers=headers)

    def _fetch(self, url):
        response = self.get(url)
        if response.status_code != 200:
            raise DownloadHTTPError(url, response.status_code)
        yield response.getvalue()

    def updater(self):
        return Updater(str(self.folder), "metadata/", str(self.folder), "targets/", self, bootstrap=self.root)

    def download(self, path):
        updater = self.updater()
        if target := updater.get_targetinfo(path):
            updater.download_target(target, str(self.folder / "target"))
            return (self.folder / "target").read_bytes()
        return None

    def bundle(self):
        return self.download(bundle_target(self.lineup().current.sha256))

    def lineup(self):
        """As it was signed."""
        return Lineup.model_validate(json.loads(self.download(ASSIGNMENT_TARGET))["lineup"] or {})

    def assigned(self):
        return (current := self.lineup().current) and current.version

    def models(self):
        """The versions that are current and beside it."""
        lineup = self.lineup()
        return [model.version for model in (lineup.current, lineup.beside) if model]

    def report(self, *, parked=True, **fields):
        body = Report(logger_version="test", parked=parked, **fields).model_dump_json()
        answer = self.client.post(f"/{API_PREFIX}report", body, content_type="application/json")
        assert answer.status_code == 200, answer.text
        return Instructions.model_validate_json(answer.content)

    def install(self):
        lineup = Assignment.objects.get(vehicle=self.vehicle).lineup
        self.report(lineup=lineup, model_version=lineup.current and lineup.current.version)

    def drive(self, figures, *, km=25.0, **manifest):
        """Declare a run of these models, the first of them current, each with figures that differ from sound ones."""
        sound = {"distance_m": km * 1000, "watched_s": km * 60, "disagreement_rms": 0.05, "latency_p99_ms": 30}
        records = [ModelRecord(version=model.pk, **sound | own) for model, own in figures.items()]
        facts = {"id": uuid4(), "models": records, "model_version": records[0].version} | manifest
        run = declare_run(
            header=RunHeader(manifest=Manifest(**facts), timing=Timing(origin_ns=0)), vehicle=self.vehicle
        )
        tasks.judge_rollouts()
        return run


@pytest.fixture
def make_car(tmp_path):
    numbers = count()
    return lambda name="alpha", rig="wide", group="": Car(name, rig, group, tmp_path / f"car-{next(numbers)}")


@pytest.fixture
def make_model(admin):
    def make(rig="wide", *, approved=True, gate_passed=True, stored=b"", **facts):
        digest = hashlib.sha256(stored or uuid4().bytes).hexdigest()
        model = TrainedModel.objects.create(
            dataset=Dataset.objects.get_or_create(name=rig, rig=rig)[0],
            bundle_key=f"models/{digest}",
            bundle_sha256=digest,
            bundle_size=len(stored),
            gate_passed=gate_passed,
            **{"shadow_only": False} | facts,
        )
        if stored:
            s3().put_object(Bucket=store().bucket, Key=model.bundle_key, Body=stored)
        if approved:
            approve_model(model=model, by=admin)
        return model

    return make


@pytest.fixture
def trial(make_car, make_model):
    """A canary and another car that run `old`, and `new` in the shadow stage of `rollout`."""

    class Trial:
        canary, other = make_car("canary", group="pioneers"), make_car("other")
        old = make_model()
        planning.set_plan(canary_groups=Group.objects.all(), by=None)
        new = make_model()
        rollout = new.rollouts.get()

        def stands(self):
            self.rollout.refresh_from_db()
            return self.rollout.status

    return Trial()
