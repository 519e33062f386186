import errno
import json
import socket

import httpx
import pytest

from tests.support.page import NETWORK, browser_at, camera, served
from tests.support.waiting import wait_for
from vehiclelogger.errors import FleetloopError
from vehiclelogger.ui import server
from vehiclelogger.ui.client import NotRunningError
from vehiclelogger.ui.pairing import CODE_LIFE_S, PairedPhones, PairingCode

ON_NETWORK = {"host": NETWORK, "port": 0}


@pytest.fixture(scope="module")
def logger(tmp_path_factory):
    with served(tmp_path_factory.mktemp("logger"), camera(), page=ON_NETWORK) as logger:
        yield logger


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://other.invalid"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "other.invalid", "Origin": "http://other.invalid"}, 421),
        ({"Host": "0.0.0.0"}, 401),
    ],
)
def test_another_website_can_neither_drive_nor_read(logger, headers, status):
    with browser_at(logger.addresses[0]) as browser:
        assert browser.get("status").is_success
        assert browser.get("status", headers=headers).status_code == status
        assert browser.post("start", headers=headers).status_code == status
    assert logger.recorder.session is None


def test_a_plain_form_or_image_request_is_refused(logger):
    with httpx.Client(base_url=logger.addresses[0], verify=False, trust_env=False) as browser:
        assert [browser.post("api/start").status_code, browser.get("api/status").status_code] == [403, 403]
        assert "frame-ancestors 'none'" in browser.get("").headers["Content-Security-Policy"]


@pytest.mark.parametrize("body", ["[]", "{", '{"driver": 5}', '{"drive": ""}', json.dumps({"driver": "x" * 5000})])
def test_a_bad_request_starts_nothing(logger, body):
    with browser_at(logger.addresses[0]) as browser:
        assert browser.post("start", content=body).status_code == 400
    assert logger.recorder.session is None


def test_a_name_is_one_line(logger):
    with pytest.raises(FleetloopError, match="one line"):
        logger.ask("start", driver="two\nlines")


def test_on_the_network_nothing_works_unpaired(logger):
    with browser_at(logger.addresses[1], cookies={"vehiclelogger_phone": "made-up"}) as phone:
        assert phone.get("status").status_code == 401
        assert phone.get("status", headers={"Host": "localhost"}).status_code == 401
        assert {phone.post(action).status_code for action in ("start", "preview", "purge", "code")} == {401}


def test_a_pairing_outlasts_a_restart_until_it_is_revoked(tmp_path):
    with served(tmp_path, camera(), page=ON_NETWORK) as logger, browser_at(logger.addresses[1]) as phone:
        code = logger.ask("code")["code"]
        assert "HttpOnly" in phone.post("pair", json={"code": code}).headers["Set-Cookie"]
        assert phone.post("pair", json={"code": code}).status_code == 409
        assert phone.post("code").status_code == 403
    with (
        served(tmp_path, camera(), page=ON_NETWORK) as logger,
        browser_at(logger.addresses[1], cookies=phone.cookies) as phone,
    ):
        assert phone.get("status").is_success
        phones = PairedPhones(logger.home)
        assert phones.revoke(*phones.notes()) == 1
        assert phone.get("status").status_code == 401


@pytest.mark.parametrize(("wrong_guesses", "seconds"), [(5, 0), (0, CODE_LIFE_S + 1)])
def test_a_code_dies_of_wrong_guesses_or_of_age(wrong_guesses, seconds):
    now = [0]
    pairing = PairingCode(lambda: now[0])
    code = pairing.issue()
    for _ in range(wrong_guesses):
        with pytest.raises(FleetloopError, match="not the code"):
            pairing.redeem("")
    now[0] += seconds
    with pytest.raises(FleetloopError, match="No code is valid"):
        pairing.redeem(code)


def test_by_default_the_page_is_on_loopback_at_a_stable_port_if_that_is_free(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        monkeypatch.setattr(server, "DEFAULT_PORT", port := other.getsockname()[1])
        with served(tmp_path, page={}) as logger:
            assert f":{port}/" not in logger.addresses[0]
            assert logger.ask("status")["problems"] == []
        with served(tmp_path, page={"port": port}) as logger:
            assert f"cannot have port {port}" in logger.ask("status")["problems"][0]
    with served(tmp_path, page={}) as logger:
        assert logger.addresses == [f"http://127.0.0.1:{port}/"]
        with pytest.raises(FleetloopError, match=r"\[page\]"):
            logger.ask("code")


def test_a_command_never_reaches_another_logger_on_a_dead_ones_port(tmp_path):
    with served(tmp_path) as logger:
        address = json.loads(logger.home.control.read_text())
        logger.home.control.write_text(json.dumps(address | {"instance": "dead"}))
        with pytest.raises(NotRunningError):
            logger.ask("status")


def test_a_disk_that_cannot_be_read_is_shown_with_the_rest(tmp_path, monkeypatch):
    def fail():
        raise OSError(errno.EIO, "Input/output error")

    with served(tmp_path, camera()) as logger:
        logger.ask("status")
        monkeypatch.setattr(logger.recorder.spool, "runs", fail)
        assert "Input/output error" in wait_for(lambda: logger.ask("status")["problems"])[0]
