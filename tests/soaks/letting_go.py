"""`python -m tests.soaks.letting_go`: how long a real logger process, in real time, steers on after each fault."""

import argparse
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.driving import WiredCar, is_enabled, line_up, stored
from tests.support.waiting import wait_for
from vehiclelogger.errors import FleetloopError
from vehiclelogger.sim.chassis import Grip
from vehiclelogger.ui.client import ask_logger

TARGET_MS = 100

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--times", type=int, default=20)
arguments = parser.parse_args()


def arm(car):
    home = car.logger.home
    with suppress(FleetloopError):
        ask_logger(home, "POST", "arm", key=home.arming_key.read_text())
    return car.chassis.is_commanded


def steered_on_ms(car, objection, begin, end):
    """From the fault to the frame that lets go, or a frozen logger's last. None if it let go for another reason."""
    wait_for(lambda: arm(car))
    time.sleep(random.uniform(0.1, 0.2))
    began_s = time.monotonic()
    begin()
    time.sleep(0.5)
    frames = list(car.heard)
    end()
    time.sleep(0.1)
    if ask_logger(car.logger.home, "POST", "steering")["arming"]["let_go_because"] != objection:
        return None
    last = max(index for index, frame in enumerate(frames) if is_enabled(frame))
    return max(0, frames[last:][:4][-1].timestamp - began_s) * 1000


with tempfile.TemporaryDirectory() as scratch, WiredCar(Path(scratch)) as car:
    line_up(car.logger.home, stored(car.logger.home, 1, size=(64, 48)))
    car.allow_actuation()
    with car.logger.running(stderr=subprocess.DEVNULL) as process:
        car.logger("start")
        logger = psutil.Process(process.pid)
        model = wait_for(lambda: [each for each in logger.children() if "driving.host" in " ".join(each.cmdline())])[0]

        def setting(name, value):
            return lambda: setattr(car, name, value)

        faults = {
            "the driver works the steering": (setting("grip", Grip(torque_nm=2)), setting("grip", Grip())),
            "the driver works the brake": (setting("grip", Grip(brake=True)), setting("grip", Grip())),
            "the bus is silent": (setting("is_silent", True), setting("is_silent", False)),
            "the camera is stale": (car.unplugged.touch, car.unplugged.unlink),
            "the prediction is late": (model.suspend, model.resume),
            "the logger stalled": (logger.suspend, lambda: process.send_signal(signal.SIGCONT)),
        }
        worst_ms = 0
        for objection, (begin, end) in faults.items():
            tries = [steered_on_ms(car, objection, begin, end) for _ in range(arguments.times)]
            times_ms = sorted(each for each in tries if each is not None) or [float("inf")]
            # The figure counts from the model's freeze, but nothing is due until the next frame, up to 50 ms later.
            allowed_ms = 50 * (objection == "the prediction is late")
            worst_ms = max(worst_ms, times_ms[-1] - allowed_ms)
            figures = f"median {times_ms[len(times_ms) // 2]:.0f} ms, at most {times_ms[-1]:.0f} ms"
            print(f"{objection}: {figures}; {tries.count(None)} of {len(tries)} times it let go for another reason")
sys.exit(worst_ms > TARGET_MS)
