from importlib import import_module

from django.apps import AppConfig


class SimilarConfig(AppConfig):
    name = "fleet.similar"

    def ready(self) -> None:
        import_module("fleet.similar.receivers")
