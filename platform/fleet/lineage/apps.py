from django.apps import AppConfig


class LineageConfig(AppConfig):
    name = "fleet.lineage"

    def ready(self) -> None:
        from fleet.lineage import erasing, returning
        from fleet.runs.signals import run_declared
        from fleet.training.signals import model_judged

        run_declared.connect(returning.refuse_erased)
        model_judged.connect(erasing.flag_what_they_reached)
