from celery import shared_task

from fleet.rollouts import metadata


@shared_task
def renew_metadata() -> None:
    metadata.renew()
