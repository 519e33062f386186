from importlib import import_module

from django.apps import AppConfig


class StackConfig(AppConfig):
    name = "fleet.stack"

    def ready(self) -> None:
        # Tasks bind to the application that this creates. `fleet/__init__.py`, the usual place, must stay light.
        import_module("fleet.celery")
