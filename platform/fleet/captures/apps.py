from django.apps import AppConfig


class CapturesConfig(AppConfig):
    name = "fleet.captures"

    def ready(self) -> None:
        from fleet.captures import services
        from fleet.runs.signals import run_settled

        # This app comes after `quality`, so a clip's findings are known by then.
        run_settled.connect(services.on_run_settled)
