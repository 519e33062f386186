from celery import shared_task

from fleet.runs.ingest import ingest_file, take_overdue


@shared_task
def ingest(file_id: int) -> None:
    ingest_file(file_id=file_id)


@shared_task
def requeue_ingest() -> None:
    for file_id in take_overdue():
        ingest.delay(file_id)
