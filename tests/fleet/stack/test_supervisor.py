import socket
import subprocess
import sys

import psutil
import pytest

from fleet.home import PlatformHome
from fleet.stack.discovery import announced, announcing
from fleet.stack.plan import HOST, make_plan
from fleet.stack.programs import GARAGE, find_program
from fleet.stack.supervisor import Service, supervising
from vehiclelogger.errors import FleetloopError


@pytest.fixture
def home(tmp_path):
    return PlatformHome(tmp_path / "platform")


def test_a_service_that_dies_is_restarted(home, caplog):
    script = "if [ -e first ]; then touch second; exec sleep 600; fi; touch first; exit 3"
    with supervising(home) as supervisor:
        supervisor.start(Service("flaky", ["sh", "-c", script]))
        supervisor.wait_until("flaky", (home.services / "second").exists)
    assert "flaky stopped with status 3; restarting" in caplog.text


def test_a_service_that_keeps_dying_is_reported_with_its_log(home):
    with supervising(home) as supervisor:
        supervisor.start(Service("broken", ["sh", "-c", "echo no room; exit 1"]))
        with pytest.raises(FleetloopError, match=r"broken keeps stopping\. See .*broken\.log"):
            supervisor.wait()
    assert "no room" in (home.logs / "broken.log").read_text()


def test_children_and_theirs_end_with_a_killed_supervisor(home):
    script = """
import pathlib, sys
from fleet.home import PlatformHome
from fleet.stack.supervisor import Service, supervising
home = PlatformHome(pathlib.Path(sys.argv[1]))
with supervising(home) as supervisor:
    supervisor.start(Service("parent", ["sh", "-c", "sleep 600 & touch started; wait"]))
    supervisor.wait_until("parent", (home.services / "started").exists)
    print(flush=True)
    supervisor.wait()
"""
    with subprocess.Popen([sys.executable, "-c", script, home.root], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        family = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    assert len(family) >= 3
    assert psutil.wait_procs(family, timeout=30)[1] == []


def test_ports_and_secrets_last_and_only_a_taken_port_moves(home):
    first = make_plan(home)
    assert make_plan(home) == first
    with socket.create_server((HOST, first.ports.s3)):
        second = make_plan(home)
    assert second.ports.s3 != first.ports.s3
    assert (second.ports.web, second.s3_secret_key) == (first.ports.web, first.s3_secret_key)


def test_a_chosen_port_that_is_taken_is_refused(home):
    with socket.create_server((HOST, 0)) as taken, pytest.raises(FleetloopError, match="is in use"):
        make_plan(home, taken.getsockname()[1])


def test_what_a_killed_server_announced_is_ignored(home):
    path = home.services / "environment.json"
    with announcing(home, {"REDIS_URL": "here"}):
        assert announced(home) == {"REDIS_URL": "here"}
        left_behind = path.read_bytes()
    path.write_bytes(left_behind)
    assert announced(home) == {}


def test_a_missing_program_names_what_to_install(home, monkeypatch):
    monkeypatch.setenv("PATH", str(home.root))
    with pytest.raises(FleetloopError, match=r"garage is not on PATH.*micromamba, mamba or conda"):
        find_program(GARAGE, home.programs)
