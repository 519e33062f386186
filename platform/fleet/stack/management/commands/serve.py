import signal
from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress

from django.conf import settings
from django.core.management.base import BaseCommand

from fleet.home import PlatformHome
from fleet.stack.running import running_stack


def _port(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 2**16):
        raise ArgumentTypeError("give a number from 1 to 65535")
    return int(text)


class Command(BaseCommand):
    help = "Run the whole platform on this machine, until Ctrl-C."
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=_port, help="the web server's port (default: the last one, or a free one)")
        parser.add_argument(
            "--no-train", action="store_true", help="leave training to hosts that run `fleetloop worker`"
        )

    def handle(self, *, port: int | None, no_train: bool, **options: object) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        self.stdout.write("Starting the services...")
        self.stdout.flush()
        with suppress(KeyboardInterrupt), running_stack(port, trains=not no_train) as stack:
            self.stdout.write(f"Fleetloop is running at {stack.url}")
            if settings.PUBLIC_URL:
                self.stdout.write(
                    f"Cars call {settings.PUBLIC_URL}. Its proxy needs the address above and the store's:"
                )
                self.stdout.write(f"Store: {stack.backends.store.endpoint_url}")
            if login := stack.first_login:
                self.stdout.write(f"Log in as {login.username} with the password {login.password} (shown only once)")
            self.stdout.write(f"MLflow: {stack.backends.mlflow_uri}")
            self.stdout.write(f"Logs: {PlatformHome(settings.HOME).logs}")
            self.stdout.write("Ctrl-C stops everything.")
            self.stdout.flush()
            stack.supervisor.wait()
