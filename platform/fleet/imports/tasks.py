from celery import shared_task

from fleet.imports.work import convert_import, take_overdue


@shared_task
def convert_in_background(import_id: int) -> None:
    convert_import(import_id=import_id)


@shared_task
def tend_imports() -> None:
    for import_id in take_overdue():
        convert_in_background.delay(import_id)
