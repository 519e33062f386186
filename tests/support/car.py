"""A car as its driver meets it: through the `vehiclelogger` command."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

from tests.support.waiting import wait_for
from vehiclelogger.home import CarHome


class Logger:
    def __init__(self, folder, command=(sys.executable, "-m", "vehiclelogger")):
        self.home = CarHome(folder / "car")
        self.command, self.environment = list(command), os.environ | {"FLEETLOOP_HOME": str(folder)}

    def attempt(self, *words):
        return subprocess.run([*self.command, *map(str, words)], env=self.environment, capture_output=True, text=True)

    def __call__(self, *words):
        result = self.attempt(*words)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def status(self):
        return json.loads(self("status", "--json"))

    @contextmanager
    def running(self, *options, stderr=None):
        with subprocess.Popen(
            [*self.command, "run", *map(str, options)], env=self.environment, stderr=stderr
        ) as process:
            try:
                wait_for(lambda: process.poll() is not None or self.status()["logger_running"])
                assert process.poll() is None
                yield process
            finally:
                process.terminate()
