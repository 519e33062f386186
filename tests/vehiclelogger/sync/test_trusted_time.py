from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler

import httpx
import pytest

from tests.support.servers import server_context, serving
from vehiclelogger.home import CarHome
from vehiclelogger.recording.clock import boot_time_ns
from vehiclelogger.runs.messages import Fix
from vehiclelogger.sync import trusted_time
from vehiclelogger.sync.client import PlatformClient
from vehiclelogger.sync.gnss_time import GnssTime
from vehiclelogger.sync.trusted_time import FIX_HOLDS_NS, TrustedTime

NOW, DAY = datetime.now(UTC), timedelta(days=1)


class Car:
    def __init__(self, home, monkeypatch):
        self.clock, self.gnss, self.patch = TrustedTime(home), GnssTime(home), monkeypatch.setattr

    def system_says(self, time):
        self.patch(trusted_time, "datetime", type("Clock", (), {"now": lambda _: time}))

    def hears(self, time):
        self.gnss.observe(Fix("gnss", boot_time_ns(), int(time.timestamp()) * 10**9, 48, 11))
        self.gnss.tend()

    def reads(self):
        now = self.clock.now()
        return round((now.time - NOW) / DAY), now.source


@pytest.fixture
def car(tmp_path, monkeypatch):
    car = Car(CarHome(tmp_path / "car"), monkeypatch)
    car.clock.verify(NOW - DAY)
    return car


def test_gnss_goes_before_the_systems_clock(car):
    assert car.reads() == (0, "the system's clock")
    car.hears(NOW + 3 * DAY)
    assert car.reads() == (3, "GNSS")


def test_time_is_never_earlier_than_the_last_verified(car):
    car.hears(NOW - 1024 * 7 * DAY)
    assert car.reads() == (0, "the system's clock")
    car.system_says(datetime(1970, 1, 1, tzinfo=UTC))
    assert car.reads() == (-1, "the last time verified")
    car.clock.verify(NOW)
    car.clock.verify(NOW - 9 * DAY)
    assert car.reads() == (0, "the last time verified")


@pytest.mark.parametrize("then", ["a true fix", "no fix", "a restart"])
def test_a_fix_from_the_far_future_is_soon_forgotten(car, then):
    car.hears(NOW + 9000 * DAY)
    car.clock.verify(NOW)
    if then == "a true fix":
        car.hears(NOW + timedelta(seconds=9))
    elif then == "no fix":
        car.patch(trusted_time, "_uptime_ns", lambda: boot_time_ns() + FIX_HOLDS_NS)
    else:
        car.patch(trusted_time, "_boot_id", lambda: "another")
    assert car.reads()[0] == 0


def test_a_platform_whose_clock_was_once_far_ahead_does_not_drag_the_car_along(car):
    car.clock.verify(NOW + 9000 * DAY)
    assert car.reads()[0] == 0


class Greeter(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(204)
        self.end_headers()


@pytest.mark.parametrize(
    ("certificate", "gnss_days", "cause"),
    [
        ({}, None, None),
        ({"days": (-0.1, 30)}, None, None),
        ({"days": (-30, -2)}, None, "expired on .* by the last time verified"),
        ({"authority_days": (-30, -2)}, None, "expired on"),
        ({}, 31, "expired on .* by GNSS"),
        ({"days": (5, 30)}, 0, "not valid before"),
        ({"days": (40, 50)}, 45, None),
        ({"address": "127.0.0.2"}, 0, "mismatch"),
    ],
)
def test_certificates_are_judged_by_that_time_for_platform_and_store(car, tmp_path, certificate, gnss_days, cause):
    car.system_says(datetime(1970, 1, 1, tzinfo=UTC))
    if gnss_days is not None:
        car.hears(NOW + gnss_days * DAY)
    with (
        serving(Greeter, server_context(tmp_path, **certificate)) as server,
        PlatformClient(server.url, car.clock, ca=(tmp_path / "ca.pem").read_text()) as platform,
        httpx.Client(verify=platform.store_trust) as store,
    ):
        for client in (platform.http, store):
            if cause is None:
                assert client.get(server.url).status_code == 204
            else:
                with pytest.raises(httpx.ConnectError, match=cause):
                    client.get(server.url)


def test_an_unknown_authority_is_still_refused(car, tmp_path):
    with (
        serving(Greeter, server_context(tmp_path)) as server,
        PlatformClient(server.url, car.clock) as platform,
        pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"),
    ):
        platform.http.get(server.url)
