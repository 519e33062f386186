from celery import shared_task

from fleet.analysis.models import Analysis
from fleet.runs.filework import TASK_EXPIRES_S, WorkQueue

QUEUE = WorkQueue(Analysis.objects.select_related("file__run"))


@shared_task
def analyse_in_background() -> None:
    from fleet.analysis.working import WORKER  # Arrow takes a while to load.

    if WORKER.take_a_turn():
        analyse_in_background.apply_async(expires=TASK_EXPIRES_S)


@shared_task
def queue_analyses_in_background(name: str) -> None:
    from fleet.analysis.services import analyse_every_run  # The services import this module.

    analyse_every_run(name=name)


@shared_task
def tend_analyses() -> None:
    wake()


def wake() -> None:
    """One task at a time is enough, and more would stand in the way of the worker's other duties."""
    if QUEUE.has_stalled():
        analyse_in_background.apply_async(expires=TASK_EXPIRES_S)
