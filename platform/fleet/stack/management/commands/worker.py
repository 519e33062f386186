import os
import signal
import subprocess
from argparse import ArgumentParser
from contextlib import suppress

from django.conf import settings
from django.core.management.base import BaseCommand

from fleet.stack.running import check_store_and_queue
from fleet.stack.workers import CELERY_ENVIRONMENT, WORKERS
from fleet.tether import tethered
from vehiclelogger.errors import FleetloopError

_NEEDED = ("REDIS_URL", "S3_BUCKET", "MLFLOW_TRACKING_URI")
_GRACE_S = 2


class Command(BaseCommand):
    help = "Take trainings or background work on this host, for a platform that runs elsewhere, until Ctrl-C."

    def add_arguments(self, parser: ArgumentParser) -> None:
        # The default queue's tasks need the signing keys, which stay on the platform's host.
        parser.add_argument("--queue", choices=["train", "background"], default="train", help="the queue to serve")

    def handle(self, *, queue: str, **options: object) -> None:
        if missing := [name for name in _NEEDED if not os.environ.get(name)]:
            raise FleetloopError(f"A worker needs the platform's services. Set {' and '.join(missing)}.")
        check_store_and_queue(settings.CELERY_BROKER_URL)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        self.stdout.write(f"Serving the {queue} queue. Ctrl-C stops it, and its job is queued again.")
        self.stdout.flush()
        # Left to itself, Celery would finish a training of hours before it obeyed a signal.
        with (
            subprocess.Popen(
                tethered(WORKERS[queue], grace_s=_GRACE_S),
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                env=os.environ | CELERY_ENVIRONMENT,
                start_new_session=True,
            ) as worker,
            suppress(KeyboardInterrupt),
        ):
            raise FleetloopError(f"The worker stopped with status {worker.wait()}. Read its log above, and restart it.")
