import hashlib
from itertools import count

import pytest
from django.test import Client
from tuf.api.exceptions import DownloadHTTPError
from tuf.ngclient import FetcherInterface, Updater

from fleet.rollouts.services import pinned_root
from fleet.storage import s3, store
from fleet.training.models import Dataset, TrainedModel
from fleet.training.services import approve_model
from fleet.vehicles.services import add_vehicle, enrol, set_rig
from vehiclelogger.sync.protocol import API_PREFIX, MODEL_TARGET


@pytest.fixture(autouse=True)
def _own_keys(db, settings, tmp_path):
    settings.HOME = tmp_path / "platform"


class Car(FetcherInterface):
    """An enrolled vehicle with python-tuf's own client, which keeps what it has verified."""

    def __init__(self, name, rig, folder):
        self.vehicle, token = enrol(code=add_vehicle(name=name)[1], logger_version="test")
        self.client = Client(headers={"Authorization": f"Bearer {token}"})
        self.root = pinned_root().encode()
        self.folder = folder
        folder.mkdir()
        set_rig(vehicle=self.vehicle, rig=rig)

    def get(self, path):
        return self.client.get(f"/{API_PREFIX}trust/{path}")

    def _fetch(self, url):
        response = self.get(url)
        if response.status_code != 200:
            raise DownloadHTTPError(url, response.status_code)
        yield response.getvalue()

    def updater(self):
        return Updater(str(self.folder), "metadata/", str(self.folder), "targets/", self, bootstrap=self.root)

    def assigned(self):
        target = self.updater().get_targetinfo(MODEL_TARGET)
        return target and target.custom["model_version"]

    def download(self):
        updater = self.updater()
        updater.download_target(updater.get_targetinfo(MODEL_TARGET))
        return (self.folder / MODEL_TARGET).read_bytes()


@pytest.fixture
def make_car(tmp_path):
    numbers = count()
    return lambda name="alpha", rig="wide": Car(name, rig, tmp_path / f"car-{next(numbers)}")


@pytest.fixture
def make_model(admin_user):
    def make(rig="wide", *, approved=True, gate_passed=True, stored=b""):
        digest = hashlib.sha256(stored).hexdigest()
        model = TrainedModel.objects.create(
            dataset=Dataset.objects.get_or_create(name=rig, rig=rig)[0],
            bundle_key=f"models/{digest}",
            bundle_sha256=digest,
            bundle_size=len(stored),
            gate_passed=gate_passed,
        )
        if stored:
            s3().put_object(Bucket=store().bucket, Key=model.bundle_key, Body=stored)
        if approved:
            approve_model(model=model, by=admin_user)
        return model

    return make
