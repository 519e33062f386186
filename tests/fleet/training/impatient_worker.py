"""A training worker whose broker hands a job out again after a second. Its arguments: the test's folder, a name.

The platform's own workers acknowledge a job as it starts. This one does so at its end, or the broker would never
deliver a running job twice, and the claim in the database would go untried.
"""

import os
import sys
import threading
import time
from pathlib import Path

import django
from celery.signals import task_prerun, worker_ready

os.environ["DJANGO_SETTINGS_MODULE"] = "fleet.settings"
django.setup()

from django.conf import settings  # noqa: E402

from fleet.celery import app  # noqa: E402
from pipelines import outputs  # noqa: E402

control, name = Path(sys.argv[1]), sys.argv[2]
outputs.PIPELINE_SOURCE = control / "dvc.yaml"
settings.CELERY_BROKER_TRANSPORT_OPTIONS["visibility_timeout"] = 1
settings.CELERY_TASK_ACKS_LATE = True


@task_prerun.connect
def note(args, **kwargs):
    with (control / "received").open("a") as received:
        print(*args, file=received)


def restore_overdue():
    """Kombu's own step, which a worker takes only about every 100 s."""
    with app.connection_for_read() as broker:
        while True:
            broker.default_channel.qos.restore_visible(interval=1)
            time.sleep(0.2)


@worker_ready.connect
def ready(**kwargs):
    threading.Thread(target=restore_overdue, daemon=True).start()
    (control / f"ready-{name}").touch()


quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
app.worker_main(["--quiet", "worker", "--hostname", name, "--queues", "impatient", "--pool", "solo", *quiet])
