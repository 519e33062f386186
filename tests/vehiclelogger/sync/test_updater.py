import shutil
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import httpx
import pytest
from securesystemslib.signer import CryptoSigner
from tuf.api.metadata import Metadata, MetaFile, Root, Snapshot, TargetFile, Targets, Timestamp

from tests.support.bundles import make_bundle
from vehiclelogger.driving.store import ModelStore
from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.sync.client import PlatformClient
from vehiclelogger.sync.identity import Identity
from vehiclelogger.sync.protocol import MODEL_TARGET
from vehiclelogger.sync.updater import update_model


class Repository:
    """A platform whose every answer a test can change."""

    def __init__(self, folder):
        self.home, self.bundle = CarHome(folder / "car"), folder / "model.bundle"
        self.signer, self.files, self.version = CryptoSigner.generate_ed25519(), {}, 0
        root = Root(expires=datetime.now(UTC) + timedelta(days=9), consistent_snapshot=False)
        for role in list(root.roles):
            root.add_key(self.signer.public_key, role)
        self.identity = Identity(
            url="http://127.0.0.1", vehicle_id=uuid4(), vehicle_name="car", token="", root=self.signed(root).decode()
        )
        self.store = ModelStore(self.home)

    def signed(self, role):
        metadata = Metadata(role)
        metadata.sign(self.signer)
        return metadata.to_bytes()

    def assign(self, model_version, *, vehicle_id=None, days=1, **bundle):
        make_bundle(self.bundle, gain=model_version, **bundle)
        self.version += 1
        common = {"version": self.version, "expires": datetime.now(UTC) + timedelta(days=days)}
        target = TargetFile.from_file(MODEL_TARGET, str(self.bundle))
        target.unrecognized_fields["custom"] = {
            "vehicle_id": str(vehicle_id or self.identity.vehicle_id),
            "model_version": model_version,
        }
        self.files = {
            MODEL_TARGET: self.bundle.read_bytes(),
            "targets.json": self.signed(Targets(targets={MODEL_TARGET: target}, **common)),
            "snapshot.json": self.signed(Snapshot(meta={"targets.json": MetaFile(self.version)}, **common)),
            "timestamp.json": self.signed(Timestamp(snapshot_meta=MetaFile(self.version), **common)),
        }

    def update(self):
        def answer(request):
            content = self.files.get(request.url.path.rpartition("/")[2])
            return httpx.Response(200 if content else 404, content=content)

        with PlatformClient(self.identity.url) as client:
            client.http = httpx.Client(base_url=self.identity.url, transport=httpx.MockTransport(answer))
            update_model(self.home, self.identity, client)
        return self.store.current().version


@pytest.fixture
def repository(tmp_path):
    repository = Repository(tmp_path)
    repository.assign(1)
    assert repository.update() == 1
    return repository


def test_a_new_model_waits_until_the_car_is_parked(repository):
    repository.assign(2)
    with repository.store.hold():
        assert repository.update() == 1
    assert repository.update() == 2


def test_the_model_before_is_kept_and_older_ones_go(repository):
    for version in (2, 3):
        repository.assign(version)
        repository.update()
    assert sorted(path.name.split("-")[0] for path in repository.home.models.iterdir()) == [
        "2",
        "3",
        "current.bundle",
        "lineup.json",
    ]
    assert (repository.home.models / "current.bundle").read_bytes() == repository.bundle.read_bytes()


def changed_byte(repository):
    repository.assign(2)
    content = repository.files[MODEL_TARGET]
    repository.files[MODEL_TARGET] = content[:99] + bytes([content[99] ^ 1]) + content[100:]


def oversized(repository):
    repository.assign(2)
    repository.files[MODEL_TARGET] += bytes(10**6)


def wrong_key(repository):
    repository.signer = CryptoSigner.generate_ed25519()
    repository.assign(2)


def wrong_key_and_no_cache(repository):
    shutil.rmtree(repository.home.trust)
    wrong_key(repository)


def replayed(repository):
    repository.assign(2)
    old = repository.files
    repository.assign(1)
    repository.update()
    repository.files = old


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (changed_byte, "hash"),
        (oversized, "exceeding"),
        (wrong_key, "signed by 0/1"),
        (wrong_key_and_no_cache, "signed by 0/1"),
        (replayed, "version"),
        (lambda repository: repository.assign(2, days=-1), "expired"),
        (lambda repository: repository.assign(2, vehicle_id=uuid4()), "another car"),
        (lambda repository: repository.assign(2, expected=[{"steering": 9.0}]), "should give 9"),
    ],
)
def test_on_any_doubt_the_car_keeps_its_model_and_says_why(repository, fault, cause):
    fault(repository)
    before = repository.store.current()
    with pytest.raises(FleetloopError, match=cause):
        repository.update()
    assert repository.store.current() == before
