import json
import signal
import time
from argparse import ArgumentParser
from contextlib import suppress

from django.core.management.base import BaseCommand

from fleet.stack.running import Stack, running_stack


class Command(BaseCommand):
    help = "Take two simulated cars round the whole loop: drive, upload, review, train, approve, back in the car."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--unattended", action="store_true", help="approve the model, print a JSON summary, and exit"
        )
        parser.add_argument(
            "--recipe",
            choices=("steering", "waypoints"),
            default="steering",
            help="steering, on a country road (default); or waypoints, in a town",
        )

    def handle(self, *, unattended: bool, recipe: str, **options: object) -> None:
        from fleet.demo.tour import Tour  # It loads the simulator and ONNX Runtime, which `--help` can do without.

        signal.signal(signal.SIGTERM, signal.default_int_handler)
        self._started_s = time.monotonic()
        self._say("Starting the platform: web, Celery, MLflow, Valkey and Garage")
        with running_stack() as stack:
            self._say(f"Watch it at {stack.url}. {_how_to_log_in(stack)}")
            tour = Tour(stack, self._say, recipe)
            model = tour.drive_and_train()
            if unattended:
                tour.approve(model)
                summary = tour.send_back(model)
            else:
                self._say(f"Your turn: approve {model} at {stack.url}{model.get_absolute_url()}")
                self._say(_how_to_log_in(stack))
                if tour.wait_for_decision(model):
                    tour.send_back(model)
                self._say(f"The demo is over. The site stays at {stack.url} until Ctrl-C.")
                with suppress(KeyboardInterrupt):
                    stack.supervisor.wait()
                return
        self.stdout.write(json.dumps(summary))

    def _say(self, text: str) -> None:
        minutes, seconds = divmod(round(time.monotonic() - self._started_s), 60)
        self.stdout.write(f"[{minutes}:{seconds:02d}] {text}")
        self.stdout.flush()


def _how_to_log_in(stack: Stack) -> str:
    if login := stack.first_login:
        return f"Log in as {login.username} with the password {login.password}"
    return "Log in as before; `fleetloop changepassword admin` sets a new password."
