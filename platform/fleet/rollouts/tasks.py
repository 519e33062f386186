from celery import shared_task

from fleet.rollouts import aliases, metadata, notifying, services


@shared_task
def renew_root() -> None:
    metadata.renew_root()


@shared_task
def judge_rollouts() -> None:
    services.judge_rollouts()


@shared_task
def send_notices() -> None:
    notifying.send_due()


@shared_task
def tell_mlflow() -> None:
    aliases.follow_rollouts()
