"""The car's uploader against the platform's API and the real store."""

import errno
import os
import random
import shutil
import time
from datetime import timedelta
from uuid import uuid4

import httpx
import pytest
from django.core.management import call_command

from fleet import storage
from fleet.captures.services import create_rule
from fleet.runs import uploads
from fleet.runs.models import Run, RunFile
from fleet.vehicles.models import Vehicle
from fleet.vehicles.services import add_vehicle
from tests.support.captures import record
from tests.support.car import Logger
from tests.support.relay import relay_to
from tests.support.runs import ORIGIN_NS, make_run
from tests.support.scripted_car import header_of
from tests.support.waiting import wait_for
from vehiclelogger.errors import FleetloopError
from vehiclelogger.profile import UploadSection
from vehiclelogger.recording.spool import Spool
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Manifest
from vehiclelogger.runs.messages import Event
from vehiclelogger.runs.timing import Timing
from vehiclelogger.runs.writer import RunWriter
from vehiclelogger.sync import catchup, transfer
from vehiclelogger.sync.checkin import check_in
from vehiclelogger.sync.client import RefusedError, UnavailableError
from vehiclelogger.sync.enrol import enrol
from vehiclelogger.sync.policy import LinkPolicy
from vehiclelogger.sync.probe import probe_upload
from vehiclelogger.sync.protocol import PART_BYTES
from vehiclelogger.sync.upload import Uploader
from vehiclelogger.units import NS_PER_S

VIDEO = "segments/00000/camera-front.mcap"


class Car:
    def __init__(self, folder, url):
        self.logger = Logger(folder)
        self.home = self.logger.home
        self.identity = enrol(self.home, url, add_vehicle(name="van")[1])
        self.spool, self.policy = Spool(self.home.spool), LinkPolicy(self.home)

    def record(self, **options):
        run_id = uuid4()
        return make_run(self.spool.folder_for(run_id), id=run_id, vehicle_name="van", **{"seconds": 1} | options)

    def record_bytes(self, parts):
        content = random.Random(0).randbytes(parts * PART_BYTES)
        header = header_of({VIDEO: content})
        files = tuple(file.model_copy(update={"streams": {"camera/front": 1}}) for file in header.manifest.files)
        folder = self.spool.folder_for(header.manifest.id)
        header.model_copy(update={"manifest": header.manifest.model_copy(update={"files": files})}).save(folder)
        (folder / VIDEO).parent.mkdir(parents=True)
        (folder / VIDEO).write_bytes(content)
        return folder

    def upload(self):
        """One pass, by an uploader that remembers nothing, as after a restart."""
        with self.identity.client() as client:
            Uploader(self.spool, self.policy).run_pass(client)


@pytest.fixture
def link(services, monkeypatch):
    """Between the car and the store."""
    with relay_to(services.store.endpoint_url) as relay:
        monkeypatch.setenv("S3_PUBLIC_URL", relay.url)
        storage.forget_store()
        yield relay
    storage.forget_store()


@pytest.fixture
def car(live_server, link, tmp_path):
    return Car(tmp_path, live_server.url)


def confirmed():
    return list(RunFile.objects.filter(state="confirmed").order_by("confirmed_at").values_list("path", flat=True))


def test_the_worker_uploads_by_itself_and_carries_on_after_being_offline(car, link):
    link.is_up = False
    car.record()
    with car.logger.running():
        assert "cannot be reached" in wait_for(lambda: car.logger.status()["problems"])[0]
        assert confirmed() == []
        link.is_up = True
        wait_for(lambda: car.spool.backlog().files == 0)
    assert (Run.objects.get().state, Vehicle.objects.get().logger_version != "") == ("ready", True)


def test_signals_go_first_and_then_marked_moments(car):
    car.record(seconds=150, fps=1, marks_ns=[ORIGIN_NS + 145 * NS_PER_S])
    car.upload()
    assert [path.removeprefix("segments/0000").removesuffix(".mcap") for path in confirmed()] == [
        *("0/signals", "1/signals", "2/signals"),
        *("2/camera-front", "0/camera-front", "1/camera-front"),
    ]


def test_a_link_that_keeps_dropping_delivers_every_byte_and_repeats_only_parts_in_flight(car, link, monkeypatch):
    folder = car.record_bytes(parts=8)
    link.cut_every_bytes = int(2.3 * PART_BYTES)
    # A link that is cut so often is a slow one, which the speed of loopback would hide.
    monkeypatch.setattr(transfer, "_QUICK_S", 0)
    for _ in range(20):
        try:
            car.upload()
        except UnavailableError:
            time.sleep(0.5)  # The least that the worker waits.
    file = RunFile.objects.get(state="confirmed")
    assert (
        storage.s3().get_object(Bucket=storage.store().bucket, Key=file.key)["Body"].read()
        == (folder / VIDEO).read_bytes()
    )
    assert link.cuts >= 3
    assert link.sent < (8 + link.cuts) * PART_BYTES


def test_a_cut_off_attempt_that_reaches_the_store_after_a_whole_one_does_not_strand_the_file(car, link):
    content = (car.record_bytes(parts=1) / VIDEO).read_bytes()
    header = car.spool.runs()[0].header
    with car.identity.client() as client:
        client.declare(header)
        (part,) = client.plan_upload(header.manifest.id, VIDEO).parts
    httpx.put(part.url, content=content).raise_for_status()

    def half():
        yield content[: PART_BYTES // 2]
        time.sleep(0.5)
        raise ConnectionAbortedError

    with pytest.raises((ConnectionAbortedError, httpx.HTTPError)):
        httpx.put(part.url, content=half(), headers={"Content-Length": str(PART_BYTES)})
    car.upload()
    car.upload()
    assert confirmed() == [VIDEO]


@pytest.mark.parametrize("status", ["401 No", "403 No", "500 No", "503 No", "200 OK"])
def test_what_the_store_refuses_is_never_marked_uploaded(car, link, status):
    car.record()
    link.answer = f"HTTP/1.1 {status}\r\nContent-Length: 15\r\n\r\n<Error></Error>".encode()
    with pytest.raises(UnavailableError, match="refused a part"):
        car.upload()
    assert car.spool.backlog().files == 2
    link.answer = None
    car.upload()
    assert car.spool.backlog().files == 0


def test_an_address_that_has_expired_is_replaced(car, monkeypatch):
    car.record()
    with monkeypatch.context() as patch:
        patch.setattr(uploads, "PART_URL_LIFETIME_S", 0)
        with pytest.raises(UnavailableError):
            car.upload()
    car.upload()
    assert len(confirmed()) == 2


def test_video_pauses_when_the_link_turns_metered_until_the_driver_allows_it(car, link, monkeypatch):
    car.record_bytes(parts=4)
    monkeypatch.setattr(car.policy, "is_metered", lambda: link.sent > 1.2 * PART_BYTES)
    car.upload()
    car.record()
    car.upload()
    assert confirmed() == ["segments/00000/signals.mcap"]
    assert link.sent < 3.5 * PART_BYTES
    assert not Uploader(car.spool, car.policy).has_work()
    car.policy.allow_video(True)
    car.upload()
    assert (len(confirmed()), car.policy.video_allowed_anyway) == (3, False)


def test_the_cap_spreads_an_upload_over_time(car, monkeypatch):
    class Time:
        now_s = 0.0
        monotonic = staticmethod(lambda: Time.now_s)
        sleep = staticmethod(lambda seconds: setattr(Time, "now_s", Time.now_s + seconds))

    monkeypatch.setattr(transfer, "time", Time)
    car.record_bytes(parts=2)
    car.policy.configure(UploadSection(max_mbit_s=8))
    car.upload()
    assert Time.now_s == pytest.approx(2 * PART_BYTES / 1e6, rel=0.02)


@pytest.mark.parametrize("damage", [lambda content: content[:-1], lambda content: content[::-1]])
def test_a_file_that_changed_on_the_disk_stays_in_the_car_and_is_not_sent_for_ever(car, damage):
    path = car.record().locate(car.spool.runs()[0].header.manifest.files[0])
    path.write_bytes(damage(path.read_bytes()))
    car.upload()
    assert (len(confirmed()), len(car.spool.runs()[0].files("damaged"))) == (1, 1)
    assert not Uploader(car.spool, car.policy).has_work()


def test_a_file_that_cannot_be_read_holds_up_no_other(car, monkeypatch):
    run = car.record()
    bad, pread = run.locate(run.files("signals")[0]), os.pread

    def read(descriptor, size, offset):
        if os.path.samestat(os.fstat(descriptor), bad.stat()):
            raise OSError(errno.EIO, "Input/output error")
        return pread(descriptor, size, offset)

    with monkeypatch.context() as patch:
        patch.setattr(os, "pread", read)
        with pytest.raises(FleetloopError, match=r"signals\.mcap cannot be sent: Input"):
            car.upload()
    assert confirmed() == [VIDEO]
    car.upload()
    assert len(confirmed()) == 2


def test_sync_does_not_wait_for_ever_for_a_platform_that_verifies_nothing(car, monkeypatch):
    car.record()
    car.upload()
    (run,) = car.spool.runs()
    run.save_receipt(run.receipt.model_copy(update={"files": run.receipt.files | {VIDEO: "verifying"}}))
    RunFile.objects.filter(path=VIDEO).update(state="verifying")
    monkeypatch.setattr(catchup, "_VERIFYING_PATIENCE_S", 0.3)
    with pytest.raises(FleetloopError, match="not verifying"):
        catchup.catch_up(car.home, lambda *_: None)


def test_a_refused_run_holds_up_no_other(car):
    first = car.record().manifest
    car.upload()
    car.record()
    (car.spool.folder_for(first.id) / "manifest.json").write_text(
        first.model_copy(update={"drive_id": uuid4()}).model_dump_json()
    )
    with pytest.raises(RefusedError, match=str(first.id)):
        car.upload()
    assert len(confirmed()) == 4


def test_the_car_sends_a_file_again_when_the_platform_has_lost_it(car):
    car.record()
    car.upload()
    RunFile.objects.filter(path=VIDEO).update(state="missing")
    with car.identity.client() as client:
        check_in(car.home, car.identity, client, car.spool)
    car.upload()
    assert len(confirmed()) == 2


@pytest.mark.parametrize("partly_uploaded", [False, True])
def test_a_spool_on_a_disk_keeps_its_identity_and_merges_with_uploads(car, link, tmp_path, partly_uploaded):
    manifest = car.record().manifest
    if partly_uploaded:
        car.policy.configure(UploadSection(metered=True))
        car.upload()
    call_command("import", shutil.copytree(car.home.spool, tmp_path / "disk"))
    run = Run.objects.get()
    assert (run.id, run.vehicle.name, run.state) == (manifest.id, "van", "ready")
    car.policy.configure(UploadSection())
    sent = link.sent
    car.upload()
    assert (car.spool.backlog().files, link.sent) == (0, sent)


@pytest.mark.parametrize("disk_first", [True, False])
def test_a_run_copied_while_open_ends_up_whole(car, tmp_path, disk_first):
    header = RunHeader(manifest=Manifest(vehicle_name="van"), timing=Timing(origin_ns=0))
    with RunWriter(car.spool.folder_for(header.manifest.id), header) as writer:
        for second in range(6):
            writer.write(Event(second * NS_PER_S, "note", ""))
            if second == 3:
                shutil.copytree(car.home.spool, tmp_path / "disk")
    steps = [lambda: call_command("import", tmp_path / "disk"), car.upload]
    for step in steps if disk_first else steps[::-1]:
        step()
    assert (Run.objects.get().state, Run.objects.get().header.manifest) == ("ready", writer.manifest)
    assert RunFile.objects.get().sha256 == writer.manifest.files[0].sha256


def test_a_test_upload_reaches_the_store(car, link):
    assert probe_upload(car.home) > 0
    assert link.sent > 2**19


def arrived():
    files = RunFile.objects.filter(state="confirmed").order_by("confirmed_at").select_related("run")
    return [
        f"{'clip' if file.run.cut_from else 'run'} {'video' if file.path == VIDEO else 'signals'}" for file in files
    ]


def call_home(car):
    with car.identity.client() as client:
        check_in(car.home, car.identity, client, car.spool)
    car.upload()
    assert not Uploader(car.spool, car.policy).has_work()


def test_a_signed_rule_brings_clips_home_first_and_alone_once_the_budget_is_spent(car, link):
    fields = {"name": "takeovers", "trigger": "takeover", "apart_s": 1, "accepts_clips": True}
    create_rule(group=None, fields=fields | {"before_s": 2, "after_s": 2}, by=None)
    car.policy.configure(UploadSection(video="on_request", mb_per_day=1))
    record(car.spool, 20, takeovers_s=[10])
    call_home(car)
    assert arrived() == ["clip signals", "clip video", "run signals"]
    clip = Run.objects.accepted().get()
    assert (clip.capture_rule, clip.drive, clip.start_ns > 0) == (
        "takeovers",
        Run.objects.get(pk=clip.cut_from).drive,
        True,
    )

    clip_mb = sum(file.size for file in clip.files.all()) / 1e6
    car.policy.configure(UploadSection(mb_per_day=0, metered=True, clip_mb_per_day=1.05 * clip_mb))
    record(car.spool, 20, takeovers_s=[4, 14])
    call_home(car)
    assert arrived()[3:] == ["clip signals", "clip video"]
    assert (Run.objects.count(), Run.objects.accepted().count()) == (5, 2)

    Run.objects.filter(pk=clip.cut_from).update(video_wanted_at=clip.created_at)
    call_home(car)
    assert arrived()[5:] == ["run video"]


def test_a_file_larger_than_the_budget_goes_a_few_parts_a_day(car, link, monkeypatch):
    car.record_bytes(parts=3)
    car.policy.configure(UploadSection(mb_per_day=2.5 * PART_BYTES / 1e6))
    call_home(car)
    assert (arrived(), link.sent / PART_BYTES) == ([], pytest.approx(2, abs=0.01))
    tomorrow = car.policy._today() + timedelta(days=1)
    monkeypatch.setattr(car.policy, "_today", lambda: tomorrow)
    call_home(car)
    assert (arrived(), link.sent / PART_BYTES) == (["run video"], pytest.approx(3, abs=0.01))


def test_an_upload_that_fails_before_it_sends_costs_no_budget(car, link):
    car.record_bytes(parts=3)
    car.policy.configure(UploadSection(mb_per_day=100))
    link.is_up = False
    with pytest.raises(UnavailableError):
        car.upload()
    assert car.policy.terms().budget_bytes >= 100e6 - PART_BYTES
