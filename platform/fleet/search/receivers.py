from django.dispatch import receiver

from fleet.runs.models import Run
from fleet.runs.signals import run_settled
from fleet.search import indexing


@receiver(run_settled)
def follow_revised_timing(*, run: Run, **kwargs: object) -> None:
    indexing.follow_timing(run=run)
