"""The Celery application. Its settings are the `CELERY_` ones in `fleet.settings`."""

import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fleet.settings")

app = Celery("fleet")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()
# Otherwise `shared_task` would fall back to an unconfigured application in every thread but this one.
app.set_default()
