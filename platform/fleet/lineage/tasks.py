import threading

from celery import shared_task
from celery.signals import worker_process_init

from fleet.lineage import clearing


@shared_task
def clear_erased() -> None:
    clearing.clear_due()


@worker_process_init.connect
def watch_caches(**kwargs: object) -> None:
    threading.Thread(target=clearing.keep_host_clear, name="erased-runs", daemon=True).start()
