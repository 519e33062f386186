from django.db import transaction
from django.dispatch import receiver

from fleet.analysis import indexing, services
from fleet.runs.models import Run
from fleet.runs.signals import run_settled


@receiver(run_settled)
@transaction.atomic
def analyse_new_video(*, run: Run, **kwargs: object) -> None:
    services.analyse_automatically(run=run)


@receiver(run_settled)
@transaction.atomic
def follow_revised_timing(*, run: Run, **kwargs: object) -> None:
    indexing.follow_timing(run=run)
