from importlib import import_module

from django.apps import AppConfig


class RolloutsConfig(AppConfig):
    name = "fleet.rollouts"

    def ready(self) -> None:
        import_module("fleet.rollouts.receivers")
