from importlib import import_module

from django.apps import AppConfig


class QualityConfig(AppConfig):
    name = "fleet.quality"

    def ready(self) -> None:
        import_module("fleet.quality.receivers")
