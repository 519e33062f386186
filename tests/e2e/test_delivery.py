"""Real logger processes against the platform and its store, with someone on the line between them."""

import random
import socket
import subprocess
import threading
import zipfile
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from itertools import count
from pathlib import Path

import httpx
import pytest
from django.utils import timezone

from fleet.rollouts import planning, selectors
from fleet.rollouts import services as rollouts
from fleet.rollouts.signing import Keyring
from fleet.vehicles.groups import add_group, move
from fleet.vehicles.services import add_vehicle, enrol, set_rig
from fleet.vehicles.tokens import revoke_credential, rotate_credential
from tests.support.bundles import make_bundle
from tests.support.car import Logger
from tests.support.machine import require
from tests.support.nmea import gga, rmc
from tests.support.servers import server_context, serving
from tests.support.updates import approve_bundle, kill_during_update, large_bundle, working_version
from tests.support.waiting import wait_for
from vehiclelogger.sync.identity import Identity
from vehiclelogger.sync.trusted_time import TrustedTime
from vehiclelogger.ui.client import NotRunningError, ask_logger

PROFILE = 'page.port = 0\ncamera.front = {device = "none.mp4", width = 96, height = 64}\n'


class Meddler(BaseHTTPRequestHandler):
    """Passes requests on, and lets the test change the answers."""

    def relay(self):
        line, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name: value for name, value in self.headers.items() if name != "Host"}
        if line.other_token and "/trust/" in self.path:
            headers["Authorization"] = f"Bearer {line.other_token}"
        answer = line.platform.request(self.command, self.path, content=body, headers=headers)
        content = line.change(self.path, answer.content)
        line.heard[self.path] = answer.content
        self.send_response_only(answer.status_code)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = relay  # noqa: N815


class Van(Logger):
    def __init__(self, folder, line):
        super().__init__(folder)
        self.folder, self.line, self.numbers = folder, line, count(1)
        self.vehicle, self.code = add_vehicle(name="van")
        set_rig(vehicle=self.vehicle, rig="rig")
        self.home.root.mkdir()
        self.home.profile.write_text(PROFILE)

    def join(self):
        self("enrol", self.line.url, self.code, "--ca", self.folder / "ca.pem")
        model = self.approve()
        self("sync")
        assert working_version(self.home) == model.pk
        return model

    def approve(self, spoil=lambda path: None, **bundle):
        make_bundle(path := self.folder / "model.bundle", gain=next(self.numbers), **bundle)
        spoil(path)
        return approve_bundle(path, "rig")

    def shown(self):
        return selectors.car(self.vehicle)


@pytest.fixture
def van(live_server, services, settings, tmp_path):
    settings.HOME = tmp_path / "platform"
    with serving(Meddler, server_context(tmp_path)) as line, httpx.Client(base_url=live_server.url) as line.platform:
        line.heard, line.other_token, line.change = {}, None, lambda path, content: content
        yield Van(tmp_path, line)


def in_bundles(change):
    return lambda path, content: change(content) if path.endswith(".bundle") else content


def changed_byte(van):
    van.approve()
    van.line.change = in_bundles(lambda content: content[:99] + bytes([content[99] ^ 1]) + content[100:])


def oversized_download(van):
    van.approve()
    van.line.change = in_bundles(lambda content: content + bytes(10**7))


def wrong_key(van):
    van.approve()
    (keyring := Keyring(van.folder / "other keys")).create(timezone.now())
    forged = keyring.sign([], 2**52, timezone.now())
    van.line.change = lambda path, content: forged.timestamp.encode() if "timestamp" in path else content


def old_metadata(van):
    van.approve()
    van.line.change = lambda path, content: van.first_answers.get(path, content) if "/trust/" in path else content


def another_cars_assignment(van):
    other, van.line.other_token = enrol(code=add_vehicle(name="other")[1], logger_version="test")
    set_rig(vehicle=other, rig="rig")
    van.approve()


def escaping_paths(van):
    def add_members(path):
        with zipfile.ZipFile(path, "a") as archive:
            for name in ("../escaped", "../../escaped", str(van.folder / "escaped")):
                archive.writestr(name, "outside")

    van.approve(add_members)


def test_the_car_refuses_each_bad_delivery_keeps_its_model_and_says_why(van):
    van.join()
    van.first_answers = dict(van.line.heard)
    kept = van.approve()
    van("sync")
    honest = van.line.change
    for fault, cause in (
        (changed_byte, "hash is not the one that was signed"),
        (wrong_key, "signed by 0/1 keys"),
        (old_metadata, "version"),
        (another_cars_assignment, "another car's assignment"),
        (oversized_download, "past its signed size"),
        (lambda van: van.approve(size=(64, 64)), "for 64x64 frames, and the car's are 96x64"),
        (escaping_paths, "must hold exactly"),
    ):
        fault(van)
        assert cause in van.attempt("sync").stderr
        assert working_version(van.home) == kept.pk
        assert (van.shown().state, cause in van.shown().problem) == ("problem", True)
        van.line.change, van.line.other_token = honest, None
    assert not list(van.folder.parent.rglob("escaped"))

    sound = van.approve()
    van("sync")
    assert (working_version(van.home), van.shown().state) == (sound.pk, "current")


class Receiver:
    """NMEA on a loopback port, for whatever time the test says."""

    def __init__(self, ahead):
        self.ahead, self.socket = ahead, socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=self._talk, daemon=True).start()

    def _talk(self):
        with suppress(OSError), self.socket, self.socket.accept()[0] as connection:
            while not threading.Event().wait(0.2):
                now = datetime.now(UTC) + self.ahead
                clock = f"{now:%H%M%S.%f}"[:-4]
                connection.sendall(rmc(clock, f"{now:%d%m%y}") + gga(clock))


def test_neither_a_clock_at_1970_nor_a_fix_from_the_future_strands_the_car(van):
    require("cc")
    library, source = van.folder / "epoch.so", Path(__file__).parents[1] / "support/epoch.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    van.environment["LD_PRELOAD"] = str(library)
    van.join()
    findings = van.attempt("doctor", "--seconds", 1).stdout
    assert ("It reads 197" in findings, "A test upload went through" in findings) == (True, True)

    receiver, clock = Receiver(ahead=timedelta(days=3650)), TrustedTime(van.home)
    van.home.profile.write_text(f'page.port = 0\ngnss.device = "tcp://127.0.0.1:{receiver.socket.getsockname()[1]}"')
    with van.running():
        wait_for(lambda: clock.now().time > timezone.now() + timedelta(days=3000))
        model = van.approve()
        assert "by GNSS" in van.attempt("sync").stderr
        receiver.ahead = timedelta(0)
        wait_for(lambda: clock.now().time < timezone.now() + timedelta(days=1))
    van("sync")
    assert working_version(van.home) == model.pk
    van.vehicle.refresh_from_db()
    assert "clock" in [finding["check"] for finding in van.vehicle.checkup["findings"]]


def test_kills_at_random_moments_of_an_update_leave_a_working_model(van):
    before, moments = van.join().pk, random.Random(5)
    for gain in range(2, 6):
        version = approve_bundle(large_bundle(van.folder / "large.bundle", gain=gain, megabytes=4), "rig").pk
        kill_during_update(van.home, version, moments)
        assert working_version(van.home) in (before, version)
        before = working_version(van.home)
    van("sync")
    assert working_version(van.home) == version


def test_a_parked_car_takes_a_rollback_a_profile_and_a_new_token_by_itself(van):
    def start_on():
        with suppress(NotRunningError):  # It is opening its sensors again.
            return ask_logger(van.home, "GET", "status")["start_on"]

    old, new = van.join(), van.approve()
    van("sync")
    token, group = Identity.load(van.home).token, add_group(name="vans", by=None)
    rollouts.roll_back(rollout=new.rollouts.get(), by=None)
    move(vehicles=[van.vehicle], group=group, by=None)
    planning.set_profile(group=group, text='recording.start_on = "movement"', by=None)
    rotate_credential(vehicle=van.vehicle, by=None)
    with van.running() as logger:
        wait_for(lambda: start_on() == "movement" and van.shown().state == "current")
        assert working_version(van.home) == old.pk

        planning.set_profile(group=group, text="camera.rear.latency_ms = 40", by=None)
        assert "The car has no [camera.rear]" in van.attempt("sync").stderr
        assert "The car has no [camera.rear]" in van.shown().problem
        assert (start_on(), logger.poll()) == ("movement", None)
    assert Identity.load(van.home).token != token
    assert not van.shown().vehicle.rotating

    revoke_credential(vehicle=van.vehicle, by=None)
    assert "Enrol it again" in van.attempt("sync").stderr
    assert working_version(van.home) == old.pk
