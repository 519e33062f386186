from celery import shared_task

from fleet.runs.filework import TASK_EXPIRES_S
from fleet.similar import novelty


@shared_task
def rate_novelty_in_background() -> None:
    if novelty.rate_due():
        rate_novelty_in_background.apply_async(expires=TASK_EXPIRES_S)
