from importlib import import_module

from django.apps import AppConfig


class AnalysisConfig(AppConfig):
    name = "fleet.analysis"

    def ready(self) -> None:
        import_module("fleet.analysis.receivers")
