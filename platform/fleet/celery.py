"""The Celery application. Its settings are the `CELERY_` ones in `fleet.settings`."""

import os
from typing import Any

from celery import Celery
from kombu import Connection

from vehiclelogger.errors import FleetloopError

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fleet.settings")


class _Application(Celery):
    def connection_for_write(self, url: str | None = None, **kwargs: Any) -> Connection:
        # Left to itself, Celery would try a RabbitMQ on this machine.
        if not self.conf.broker_url:
            raise FleetloopError("No task queue is set. Start `fleetloop serve`, or set REDIS_URL.")
        return super().connection_for_write(url, **kwargs)


app = _Application("fleet")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
# Otherwise `shared_task` would fall back to an unconfigured application in every thread but this one.
app.set_default()
