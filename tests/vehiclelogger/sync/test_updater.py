import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import httpx
import pytest
from securesystemslib.signer import CryptoSigner
from tuf.api.metadata import Metadata, MetaFile, Root, Snapshot, TargetFile, Targets, Timestamp

from tests.support.bundles import make_bundle
from vehiclelogger.doctor.findings import Finding
from vehiclelogger.driving.store import ModelStore
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import sha256_of
from vehiclelogger.home import CarHome
from vehiclelogger.recording.spool import Spool
from vehiclelogger.sync import protocol, updater
from vehiclelogger.sync.checkin import CheckIn
from vehiclelogger.sync.identity import Identity
from vehiclelogger.sync.news import save_checkup


class Repository:
    """A platform whose every answer a test can change, and a car that checks in with it."""

    def __init__(self, folder):
        self.home, self.folder = CarHome(folder / "car"), folder
        self.signer, self.files, self.version = CryptoSigner.generate_ed25519(), {}, 0
        root = Root(expires=datetime.now(UTC) + timedelta(days=9), consistent_snapshot=False)
        for role in list(root.roles):
            root.add_key(self.signer.public_key, role)
        self.identity = Identity(
            url="http://127.0.0.1", vehicle_id=uuid4(), vehicle_name="car", token="", root=self.signed(root).decode()
        )
        self.identity.save(self.home)
        self.store, self.check_in = ModelStore(self.home), CheckIn(self.home, Spool(self.home.spool))
        self.requests, self.instructions, self.cut_after = [], {}, None

    def signed(self, role):
        metadata = Metadata(role)
        metadata.sign(self.signer)
        return metadata.to_bytes()

    def model(self, version):
        make_bundle(path := self.folder / "model.bundle", gain=version)
        self.files[protocol.bundle_target(sha256_of(path))] = path.read_bytes()
        return protocol.Model(version=version, sha256=sha256_of(path))

    def assign(self, current, *, beside=None, preloaded=(), vehicle_id=None, days=1, size=None, extra=None):
        self.files, self.version = {name: text.encode() for name, text in (extra or {}).items()}, self.version + 1
        lineup = protocol.Lineup(
            beside=beside and self.model(beside),
            preloaded=[self.model(version) for version in preloaded],
            current=current and self.model(current),
        )
        self.bundle = lineup.current and protocol.bundle_target(lineup.current.sha256)
        self.files[protocol.ASSIGNMENT_TARGET] = protocol.Assignment(lineup=lineup).model_dump_json().encode()
        targets = {path: TargetFile.from_data(path, content) for path, content in self.files.items()}
        signing = protocol.Signing(vehicle_id=vehicle_id or self.identity.vehicle_id, signed_at=datetime.now(UTC))
        targets[protocol.ASSIGNMENT_TARGET].unrecognized_fields["custom"] = signing.model_dump(mode="json")
        if size:
            targets[self.bundle].length = size
        common = {"version": self.version, "expires": datetime.now(UTC) + timedelta(days=days)}
        self.files |= {
            "targets.json": self.signed(Targets(targets=targets, **common)),
            "snapshot.json": self.signed(Snapshot(meta={"targets.json": MetaFile(self.version)}, **common)),
            "timestamp.json": self.signed(Timestamp(snapshot_meta=MetaFile(self.version), **common)),
        }

    def answer(self, request):
        self.requests.append(request)
        if request.url.path == "/report":
            return httpx.Response(200, json={"metadata_version": self.version} | self.instructions)
        content = self.files.get(request.url.path.split("/", 3)[3])
        if content and "Range" in request.headers:
            return httpx.Response(206, content=self.blocks(content[int(request.headers["Range"][6:-1]) :]))
        return httpx.Response(200 if content else 404, content=content)

    def blocks(self, content):
        for offset in range(0, len(content), 1000):
            if offset == self.cut_after:
                raise httpx.ReadError("the link is down")
            yield content[offset : offset + 1000]

    def update(self):
        self.requests.clear()
        with self.identity.client(self.home) as client:
            client.http = httpx.Client(base_url=self.identity.url, transport=httpx.MockTransport(self.answer))
            return self.check_in(self.identity, client)

    def runs(self):
        return self.update().model_version

    def offsets(self):
        return [request.headers["Range"] for request in self.requests if "Range" in request.headers]

    def bundles(self):
        return sorted(int(path.name.split("-")[0]) for path in self.home.models.glob("*-*"))


@pytest.fixture
def repository(tmp_path, monkeypatch):
    # It costs a process each time, and has tests of its own.
    monkeypatch.setattr(updater, "check_fitness", lambda *_: None)
    repository = Repository(tmp_path)
    repository.assign(1)
    assert repository.runs() == 1
    return repository


def test_with_nothing_new_a_check_in_is_one_request(repository):
    repository.update()
    assert len(repository.requests) == 1


def test_a_new_model_is_fetched_on_the_road_and_waits_until_the_car_is_parked(repository):
    repository.assign(2)
    with repository.store.hold():
        assert (repository.runs(), repository.bundles()) == (1, [1, 2])
    assert repository.runs() == 2
    assert protocol.Report.model_validate_json(repository.requests[-1].content).lineup.current.version == 2


def test_the_model_before_is_kept_so_that_a_rollback_needs_no_download(repository):
    for current, beside in ((2, None), (3, None), (3, 4), (4, 3), (3, None), (3, 5), (3, None)):
        repository.assign(current, beside=beside)
        repository.update()
    repository.update()
    assert repository.bundles() == [2, 3, 4]
    repository.assign(2)
    assert (repository.runs(), repository.offsets()) == (2, [])
    assert (repository.home.models / "current.bundle").read_bytes() == repository.files[repository.bundle]


def test_a_model_that_is_withdrawn_stops_running(repository):
    repository.assign(None)
    assert repository.runs() is None
    assert not (repository.home.models / "current.bundle").is_symlink()


def test_a_download_resumes_where_the_link_broke(repository):
    repository.assign(2)
    repository.cut_after = 2000
    report = repository.update()
    assert (report.model_version, report.refused_version, "link is down" in report.update_problem) == (1, None, True)
    repository.cut_after = None
    assert (repository.runs(), repository.offsets()) == (2, ["bytes=2000-"])


def test_a_slow_download_is_reported_and_gives_way_to_a_rollback(repository):
    repository.check_in = CheckIn(repository.home, Spool(repository.home.spool), download_slice_s=0)
    repository.assign(2)
    assert 0 < repository.update().downloaded < repository.update().downloaded < 1
    repository.assign(1)
    assert (repository.update().downloaded, repository.bundles()) == (None, [1])


def changed_byte(repository):
    repository.assign(2)
    content = repository.files[repository.bundle]
    repository.files[repository.bundle] = content[:99] + bytes([content[99] ^ 1]) + content[100:]


def oversized(repository):
    repository.assign(2)
    repository.files[repository.bundle] += bytes(10**6)


def changed_assignment(repository):
    repository.assign(2)
    repository.files["assignment.json"] = repository.files["assignment.json"].replace(b"false", b" true")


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
    repository.files, repository.instructions = old, {"metadata_version": 2}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (changed_byte, "hash"),
        (changed_assignment, "hash"),
        (oversized, "past its signed size"),
        (wrong_key, "signed by 0/1"),
        (wrong_key_and_no_cache, "signed by 0/1"),
        (replayed, "version"),
        (lambda repository: repository.assign(2, size=2**31), "larger than 1024 MiB"),
        (lambda repository: repository.assign(2, days=-1), "expired"),
        (lambda repository: repository.assign(2, vehicle_id=uuid4()), "another car"),
    ],
)
def test_on_any_doubt_the_car_keeps_its_model_and_says_why(repository, fault, cause):
    fault(repository)
    before = repository.store.lineup()
    assert cause in repository.update().update_problem
    assert repository.store.lineup() == before


def test_another_cars_newer_metadata_does_not_shut_out_the_cars_own(repository):
    repository.version = 1000
    repository.assign(2, vehicle_id=uuid4())
    repository.update()
    repository.version = 1
    repository.assign(3)
    assert repository.runs() == 3


def test_a_refused_bundle_is_tried_again_ever_more_rarely_and_counts_from_the_second_time(repository, monkeypatch):
    changed_byte(repository)
    seen, start_s = [], updater.time.monotonic()
    for later_s in (0, 5, 15, 45, 60):
        monkeypatch.setattr(updater.time, "monotonic", lambda later_s=later_s: start_s + later_s)
        seen.append((repository.update().refused_version, len(repository.offsets())))
    assert seen == [(None, 1), (None, 0), (2, 1), (2, 0), (2, 1)]


def test_a_line_up_is_taken_whole_or_not_at_all(repository, monkeypatch):
    def refuse_three(path, _):
        if path.name.startswith("3-"):
            raise FleetloopError("It is too slow.")

    monkeypatch.setattr(updater, "check_fitness", refuse_three)
    repository.assign(2, beside=3)
    assert (repository.runs(), repository.update().update_problem) == (1, "Model 3 is refused. It is too slow.")
    repository.assign(2, preloaded=[2, 3])
    assert repository.runs() == 2, "but a bad preload holds up no switch"


def test_a_bundle_that_rots_on_the_disk_is_not_switched_to(repository):
    repository.assign(2)
    with repository.store.hold():
        repository.update()
    next(repository.home.models.glob("2-*")).write_bytes(b"rot")
    assert "damaged on the car's disk" in repository.update().update_problem
    assert repository.store.current().version == 1


def test_a_damaged_record_or_a_lost_bundle_is_made_good(repository):
    (repository.home.models / "lineup.json").write_text("{")
    assert repository.runs() == 1
    repository.store.current().path.unlink()
    repository.update()
    assert repository.store.current().path.exists()


def test_the_driver_switches_among_preloaded_models_until_the_platform_sends_another(repository):
    repository.assign(1, preloaded=[1, 2, 3])
    repository.update()
    store = repository.store
    with store.hold(), pytest.raises(FleetloopError, match="parked"):
        store.choose(2)
    with pytest.raises(FleetloopError, match="Choose one of 1, 2, 3"):
        store.choose(4)
    store.choose(2)
    assert store.lineup() == replace(store.assigned(), current=store.assigned().preloaded[1])
    repository.assign(1, preloaded=[1, 2])
    assert repository.runs() == 2
    repository.assign(3, preloaded=[2, 3])
    assert repository.runs() == 3


def test_settings_arrive_signed_and_a_bad_one_leaves_the_one_before(repository):
    home, good = repository.home, {"profile.toml": "upload.metered = true", "capture-rules.json": '{"rules":[]}'}
    repository.assign(1, extra=good)
    assert repository.update().settings_problem == ""
    repository.assign(2, extra={"profile.toml": 'page.host = "0.0.0.0"', "capture-rules.json": "[]"})
    report = repository.update()
    assert (report.model_version, report.update_problem) == (2, "")
    assert "cannot set page" in report.settings_problem
    assert "capture rules are refused" in report.settings_problem
    assert [home.group_profile.read_text(), home.capture_rules.read_text()] == list(good.values())
    repository.assign(2)
    repository.update()
    assert not home.group_profile.exists()
    assert not home.capture_rules.exists()


def test_a_check_up_is_sent_once_and_without_passwords(repository):
    save_checkup(repository.home, [Finding("camera", "failed", "rtsp://me:secret@cam/1 is down")])
    repository.update()
    first = protocol.Report.model_validate_json(repository.requests[0].content)
    assert first.checkup.findings[0].text == "rtsp://cam/1 is down"
    assert repository.update().checkup is None


def test_a_new_token_is_kept_privately(repository):
    repository.instructions = {"new_token": "next"}
    repository.update()
    assert (Identity.load(repository.home).token, repository.home.identity.stat().st_mode & 0o777) == ("next", 0o600)


def test_a_token_never_goes_over_plain_http_to_another_machine(repository):
    with pytest.raises(FleetloopError, match="Use https"):
        repository.identity.model_copy(update={"url": "http://fleet.example.org"}).client(repository.home)
