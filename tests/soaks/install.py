"""`python -m tests.soaks.install [plain] [wheel] [git]`: the last commit, installed away from the checkout and used."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.bundles import make_bundle
from tests.support.car import Logger
from tests.support.platform import Platform
from tests.support.services import fresh_environment

REPOSITORY = f"git+{Path(__file__).parents[2].as_uri()}"


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def install(folder, requirement):
    """Without the lock, as a user of the package has none."""
    run(sys.executable, "-m", "uv", "venv", "--quiet", "--python", sys.executable, folder / "venv")
    run(
        sys.executable,
        "-m",
        "uv",
        "pip",
        "install",
        "--quiet",
        "--compile-bytecode",
        "--python",
        folder / "venv",
        requirement,
    )
    return folder / "venv/bin"


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, REPOSITORY)
    return next(folder.glob("*.whl"))


def plain(folder):
    programs = install(folder, wheel(folder))
    absent = "import importlib.util as u; print([name for name in ('torch', 'django') if u.find_spec(name)])"
    assert run(programs / "python", "-c", absent).strip() == "[]"
    car = Logger(folder / "van", [programs / "vehiclelogger"])
    with Platform(folder / "platform").serving() as platform:
        car("enrol", *platform("vehicle", "add", "van").split()[-2:])
        car("simulate", "--fast", "--minutes", "0.1")
        assert car.status()["pending_files"] == 0
        assert "Simulated road" in platform("runs")
    make_bundle(folder / "model.bundle", size=(320, 160))
    rows = car("predict", folder / "model.bundle", *car.home.spool.iterdir()).splitlines()
    assert len(rows) == 121
    return "recorded, uploaded and predicted"


def demo(folder, requirement):
    command = install(folder, requirement) / "fleetloop"
    started_s = time.monotonic()
    output = run(command, "demo", "--unattended", cwd=folder, env=fresh_environment(folder / "home"))
    summary = json.loads(output.splitlines()[-1])
    assert (summary["gate_passed"], summary["vehicles_updated"]) == (True, 2), summary
    assert summary["autonomy"] >= 0.9, summary
    return f"{time.monotonic() - started_s:.0f} s, {summary}"


WAYS = {
    "plain": plain,
    "wheel": lambda folder: demo(folder, f"{wheel(folder)}[platform]"),
    "git": lambda folder: demo(folder, f"fleetloop[platform] @ {REPOSITORY}"),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("ways", nargs="*", default=list(WAYS))
for way in parser.parse_args().ways:
    with tempfile.TemporaryDirectory() as scratch:
        print(f"{way}: {WAYS[way](Path(scratch))}", flush=True)
