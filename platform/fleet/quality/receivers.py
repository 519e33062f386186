from django.dispatch import receiver

from fleet.quality import services
from fleet.runs.models import Run
from fleet.runs.signals import run_settled


@receiver(run_settled)
def assess_settled_run(*, run: Run, **kwargs: object) -> None:
    services.assess_run(run=run)
