"""A logger that serves its page from inside the test, with sensors that the test works."""

import threading
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass

import httpx
import numpy as np

from vehiclelogger.home import CarHome
from vehiclelogger.profile import Profile
from vehiclelogger.recording.car import Car
from vehiclelogger.recording.clock import boot_time_ns
from vehiclelogger.recording.recorder import Recorder
from vehiclelogger.runs.manifest import Manifest
from vehiclelogger.runs.messages import Picture, Samples
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.service import serving
from vehiclelogger.sources.base import Source
from vehiclelogger.ui.client import OWN_REQUEST_HEADER, ask_logger

NETWORK = "127.0.0.2"
"""Stands for the car's network: only 127.0.0.1 is trusted."""


class Sensor(Source):
    """Delivers what `make(now_ns)` gives, 20 times a second, unless it is unplugged."""

    def __init__(self, name, make):
        self.name, self.make, self.is_unplugged = name, make, False

    def open(self):
        pass

    def read(self, timeout_s):
        time.sleep(timeout_s)
        if self.is_unplugged:
            raise OSError("No such device")
        return [self.make(boot_time_ns())]

    def close(self):
        pass


@dataclass
class Served:
    recorder: Recorder
    home: CarHome

    def ask(self, action, **body):
        return ask_logger(self.home, "GET" if action == "status" else "POST", action, **body)

    @property
    def addresses(self):
        return self.ask("status")["page"]


def browser_at(address, **options):
    headers = {OWN_REQUEST_HEADER: "page"}
    return httpx.Client(base_url=f"{address}api/", headers=headers, verify=False, trust_env=False, **options)


@contextmanager
def served(folder, *sources, **sections):
    profile = Profile.model_validate({"page": {"port": 0}} | sections)
    with serving_car(folder, Car(sources, boot_time_ns, Manifest(), {}, profile)) as logger:
        yield logger


@contextmanager
def serving_car(folder, car):
    home, is_over = CarHome(folder / "car"), threading.Event()
    with closing(Recorder(car, home)) as recorder, serving(recorder, home) as tend:

        def keep_tending():
            while not is_over.wait(0.02):
                tend()

        thread = threading.Thread(target=keep_tending)
        recorder.start_sources()
        thread.start()
        try:
            yield Served(recorder, home)
        finally:
            is_over.set()
            thread.join()


def camera(name="front", colour=(200, 30, 30)):
    pixels = np.full((48, 64, 3), colour, np.uint8)
    return Sensor(f"camera/{name}", lambda now: Picture(name, f"camera/{name}", now, now, from_rgb(pixels)))


def speedometer(speed_mps):
    """`speed_mps()` is asked each time."""
    return Sensor("wheels", lambda now: Samples("speed", "wheels", *np.array([[now], [now]]), np.array([speed_mps()])))
