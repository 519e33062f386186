"""Celery's processes, as `serve` and `worker` start them."""

import sys

_CELERY = [sys.executable, "-m", "celery", "--app", "fleet.celery"]
_WORKER = [*_CELERY, "worker", "--without-gossip", "--without-mingle", "--without-heartbeat"]

CELERY_ENVIRONMENT = {"CELERY_SKIP_CHECKS": "1"}
WORKERS = {
    "default": [*_WORKER, "--hostname", "worker@%h", "--queues", "celery", "--concurrency", "2"],
    # A prefork worker's children are daemons, which may not start processes of their own.
    "train": [*_WORKER, "--hostname", "train@%h", "--queues", "train", "--pool", "solo"],
    # Long work that nobody should wait behind, and that yields the processor to ingest and to the pages.
    "background": ["nice", *_WORKER, "--hostname", "background@%h", "--queues", "background", "--pool", "solo"],
}
# This scheduler keeps no file, which a power cut could damage.
SCHEDULER = [*_CELERY, "beat", "--scheduler", "celery.beat.Scheduler"]
