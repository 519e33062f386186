from celery import shared_task

from fleet.review.predictions import QUEUE, predict_next
from fleet.runs.filework import TASK_EXPIRES_S


@shared_task
def predict_in_background() -> None:
    if predict_next():
        send_prediction()


@shared_task
def tend_predictions() -> None:
    if QUEUE.has_stalled():
        send_prediction()


def send_prediction() -> None:
    predict_in_background.apply_async(expires=TASK_EXPIRES_S)
