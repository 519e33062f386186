from importlib import import_module

from django.apps import AppConfig


class SearchConfig(AppConfig):
    name = "fleet.search"

    def ready(self) -> None:
        import_module("fleet.search.receivers")
