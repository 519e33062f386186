from celery import shared_task

from fleet.review.predictions import has_stalled, predict_next

# The timer's period. While the worker is busy with other things, its queue then holds one of these and not hundreds.
_EXPIRES_S = 10


@shared_task
def predict_in_background() -> None:
    if predict_next():
        send_prediction()


@shared_task
def tend_predictions() -> None:
    if has_stalled():
        send_prediction()


def send_prediction() -> None:
    predict_in_background.apply_async(expires=_EXPIRES_S)
