import json
import re
import signal
import subprocess
import sys

import httpx
import psutil
import pytest

from tests.support.services import fresh_environment

FLEETLOOP = [sys.executable, "-c", "from fleet.cli import main; main()"]


def fleetloop(environment, *words):
    return subprocess.run([*FLEETLOOP, *words], env=environment, capture_output=True, text=True)


def refusal(result):
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    return line


@pytest.fixture
def environment(tmp_path):
    return fresh_environment(tmp_path / "a home")


@pytest.fixture
def serve(environment):
    processes = []

    def start(**variables):
        process = subprocess.Popen(
            [*FLEETLOOP, "serve"], env=environment | variables, stdout=subprocess.PIPE, text=True
        )
        processes.append(process)
        greeting = ""
        while "Ctrl-C" not in greeting:
            greeting += (line := process.stdout.readline())
            assert line, greeting
        return process, re.search(r"running at (\S+)", greeting)[1], greeting

    yield start
    for process in processes:
        process.terminate()
        process.communicate()


def test_serve_runs_everything_privately_and_resumes_where_it_stopped(serve, environment, services, tmp_path):
    process, url, greeting = serve()
    username, password = re.search(r"Log in as (\S+) with the password (\S+)", greeting).groups()
    with httpx.Client(base_url=url, follow_redirects=True) as browser:
        login = browser.get("/rollouts/")
        form = {"username": username, "password": password, "csrfmiddlewaretoken": browser.cookies["fleetloop_csrf"]}
        assert "No vehicles yet" in browser.post(login.url, data=form).text
        assert browser.get("/static/fleet/site.css").is_success

    elsewhere = "from fleet.storage import s3; print(s3().list_objects_v2(Bucket='fleetloop')['KeyCount'])"
    assert fleetloop(environment, "shell", "--no-imports", "-c", elsewhere).stdout == "0\n"
    assert "already running" in refusal(fleetloop(environment, "serve"))

    family = psutil.Process(process.pid).children(recursive=True)
    plan_path = tmp_path / "a home/platform/services/plan.json"
    secrets = [value for value in json.loads(plan_path.read_text()).values() if isinstance(value, str)]
    assert plan_path.stat().st_mode & 0o777 == 0o600
    assert not any(secret in " ".join(child.cmdline()) for child in family for secret in secrets)
    assert {socket.laddr.ip for child in family for socket in child.net_connections()} == {"127.0.0.1"}

    process.send_signal(signal.SIGINT)
    assert process.wait() == 0
    assert psutil.wait_procs(family, timeout=30)[1] == []

    process, same_url, greeting = serve(**services.environment())
    assert same_url == url
    assert "password" not in greeting
    commands = [" ".join(child.cmdline()) for child in psutil.Process(process.pid).children(recursive=True)]
    assert not any(re.search("garage|valkey|mlflow", command) for command in commands)


def test_help_starts_with_the_platforms_own_commands(environment):
    commands = re.findall(r"^  (\w+)", fleetloop(environment, "--help").stdout, re.MULTILINE)
    assert commands.index("serve") < commands.index("rollout") < commands.index("createsuperuser")


def test_a_missing_database_is_one_line_and_creates_nothing(environment, tmp_path):
    assert "Run `fleetloop serve`" in refusal(fleetloop(environment, "rollout"))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("variable", "value"),
    [("DATABASE_URL", "db.example"), ("REDIS_URL", "127.0.0.1:6379"), ("S3_ENDPOINT_URL", "http://127.0.0.1:1")],
)
def test_a_setting_that_cannot_work_is_named(environment, variable, value):
    assert refusal(fleetloop(environment | {variable: value}, "serve")).startswith(variable)


def test_a_cars_install_says_what_it_lacks(environment):
    script = "import sys; sys.modules['django'] = None; from fleet.cli import main; main()"
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert "fleetloop[platform]" in refusal(result)
