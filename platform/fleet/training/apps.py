from django.apps import AppConfig
from django.core import checks


class TrainingConfig(AppConfig):
    name = "fleet.training"

    def ready(self) -> None:
        from fleet.runs.signals import runs_accepted
        from fleet.training import selection, services

        runs_accepted.connect(services.on_runs_accepted)
        checks.register(selection.check_trigger)
