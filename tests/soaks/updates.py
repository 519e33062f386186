"""`python -m tests.soaks.updates`: how soon a parked car has a model or a rollback, and kills during its updates."""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import httpx

from tests.support.platform import Platform
from tests.support.runs import make_run
from tests.support.updates import kill_during_update, large_bundle, working_version
from tests.support.waiting import wait_for
from vehiclelogger.driving.store import ModelStore

LIMIT_S = 30
VERSIONS = (1, 2, 3, 4, 5)
"""More than a car holds, so that there is always one to fetch."""
PREPARE = """
from pathlib import Path
from fleet.accounts.services import create_token
from tests.support.updates import approve_bundle
for path in {paths!r}:
    approve_bundle(Path(path), Run.objects.get().rig)
print(create_token(name="soak", by=User.objects.get())[1])
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--kills", type=int, default=100)
parser.add_argument("--timings", type=int, default=5, help="of a new model, and as many of a rollback")
parser.add_argument("--megabytes", type=int, default=45, help="of a bundle; a float ResNet-18 has 45")
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()
moments = random.Random(arguments.seed)


def next_version(car):
    """One that the car does not hold."""
    current = ModelStore(car.home).current().version
    later = (VERSIONS[(current + step) % len(VERSIONS)] for step in range(len(VERSIONS) - 1))
    return min(later, key=lambda version: any(car.home.models.glob(f"{version}-*")))


def time_switches(car, api):
    def timed(version, path, **body):
        time.sleep(moments.uniform(0, 10))  # Anywhere between two check-ins.
        started_s, answer = time.monotonic(), api.post(path, json=body).raise_for_status().json()
        wait_for(lambda: ModelStore(car.home).current().version == version, 120)
        return time.monotonic() - started_s, answer

    taken_s = {"a new model": [], "a rollback": []}
    with car.running():
        for _ in range(arguments.timings):
            before, version = working_version(car.home), next_version(car)
            seconds, rollout = timed(version, "rollouts", model_id=version)
            taken_s["a new model"].append(seconds)
            taken_s["a rollback"].append(timed(before, f"rollouts/{rollout['id']}/back")[0])
            for path in car.home.models.glob(f"{version}-*"):
                path.unlink()
    for what, seconds in taken_s.items():
        print(f"{what}: in the car after {sum(seconds) / len(seconds):.1f} s on average, {max(seconds):.1f} s at most")
    return max(map(max, taken_s.values()))


def kill_updates(car, api):
    steps, switched = Counter(), 0
    for _ in range(arguments.kills):
        before, version = working_version(car.home), next_version(car)
        api.post("rollouts", json={"model_id": version}).raise_for_status()
        steps[kill_during_update(car.home, version, moments)] += 1
        after = working_version(car.home)
        assert after in (before, version)
        switched += after == version
    car("sync")
    assert working_version(car.home) == version
    print(
        f"all {arguments.kills} kills left a working model, {switched} of them the new one; killed when {dict(steps)}"
    )


with tempfile.TemporaryDirectory() as scratch, Platform(Path(scratch, "platform")).serving() as platform:
    car = platform.enrol("van", Path(scratch, "van"))
    make_run(Path(scratch, "run"))
    car("replay", "--fast", Path(scratch, "run"))
    paths = [str(large_bundle(Path(scratch, f"{n}.bundle"), gain=n, megabytes=arguments.megabytes)) for n in VERSIONS]
    token = platform("shell", "--command", PREPARE.format(paths=paths)).split()[-1]
    car("sync")
    with httpx.Client(base_url=f"{platform.url}/api/v1/", headers={"Authorization": f"Bearer {token}"}) as api:
        slowest_s = time_switches(car, api) if arguments.timings else 0
        if arguments.kills:
            kill_updates(car, api)
sys.exit(slowest_s > LIMIT_S)
