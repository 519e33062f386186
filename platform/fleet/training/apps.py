from django.apps import AppConfig
from django.core import checks


class TrainingConfig(AppConfig):
    name = "fleet.training"

    def ready(self) -> None:
        from fleet.runs.signals import runs_accepted
        from fleet.training import datasets, triggers

        runs_accepted.connect(datasets.on_runs_accepted)
        checks.register(triggers.check_trigger)
