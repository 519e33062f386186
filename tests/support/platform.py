"""A whole platform in processes of its own, as its operator meets it: through the `fleetloop` command."""

import re
import subprocess
import sys
from contextlib import contextmanager
from itertools import takewhile

from tests.support.car import Logger
from tests.support.services import fresh_environment


class Platform:
    def __init__(self, home, **variables):
        self.command = [sys.executable, "-c", "from fleet.cli import main; main()"]
        self.environment = fresh_environment(home) | variables

    def __call__(self, *words):
        result = subprocess.run([*self.command, *map(str, words)], env=self.environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    @contextmanager
    def serving(self):
        with subprocess.Popen(
            [*self.command, "serve"], env=self.environment, stdout=subprocess.PIPE, text=True
        ) as serve:
            try:
                self.greeting = "".join(takewhile(lambda line: not line.startswith("Ctrl-C"), serve.stdout))
                self.url = self.told("running at")
                yield self
            finally:
                serve.terminate()

    def told(self, label):
        """The word after `label` in what `serve` printed."""
        return re.search(rf"{label} (\S+)", self.greeting)[1]

    def enrol(self, name, folder, *options):
        """Add a vehicle, and type the command that the platform prints into a new car."""
        logger = Logger(folder)
        logger(*self("vehicle", "add", name).splitlines()[-1].split()[1:], *options)
        return logger
