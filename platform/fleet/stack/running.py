"""The whole platform on one machine."""

import os
import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.shortcuts import resolve_url
from redis import Redis

from fleet import storage
from fleet.home import PlatformHome
from fleet.stack.backends import Backends, answers
from fleet.stack.discovery import announced, announcing, export
from fleet.stack.plan import HOST, make_plan
from fleet.stack.supervisor import Service, Supervisor, supervising
from fleet.stack.workers import CELERY_ENVIRONMENT, SCHEDULER, WORKERS
from vehiclelogger.errors import FleetloopError

FIRST_USER = "admin"


@dataclass(frozen=True)
class Login:
    username: str
    password: str = field(repr=False)


@dataclass(frozen=True)
class Stack:
    url: str
    first_login: Login | None
    """Only from the start that created the user: the password is not kept."""
    backends: Backends
    supervisor: Supervisor


@contextmanager
def running_stack(port: int | None = None, *, trains: bool = True) -> Iterator[Stack]:
    """Start every service and connect this process to them.

    MLflow is still starting when this yields. Its client retries meanwhile; `backends.wait_for_mlflow` waits.
    """
    home = PlatformHome(settings.HOME)
    if announced(home):
        raise FleetloopError(
            f"Fleetloop is already running in {home.root}. Stop it, or set FLEETLOOP_HOME to another folder."
        )
    with supervising(home) as supervisor:
        plan = make_plan(home, port)
        backends = Backends(supervisor, home, plan, home.programs)
        url = f"http://{HOST}:{plan.ports.web}"
        environment = backends.environment() | {
            "FLEETLOOP_URL": settings.PUBLIC_URL,
            "FLEETLOOP_HOME": str(home.root.parent),
            "FLEETLOOP_SECRET_KEY": os.environ.get("FLEETLOOP_SECRET_KEY") or plan.django_secret,
            "DATABASE_URL": os.environ.get("DATABASE_URL", ""),
        }
        connect(environment)
        backends.start_store_and_queue()
        call_command("migrate", interactive=False, verbosity=0)
        backends.wait_for_store_and_queue()
        check_store_and_queue(backends.redis_url)

        for service in _application(plan.ports.web, trains):
            supervisor.start(service)
        supervisor.wait_until("web", lambda: answers(url + resolve_url(settings.LOGIN_URL)))
        # It is the slowest to start and the last to be needed, so it does not compete with the rest.
        backends.start_mlflow()
        try:
            with announcing(home, environment):
                yield Stack(url, _create_first_user(), backends, supervisor)
        finally:
            storage.forget_store()  # Garage waits for open connections before it stops.


def connect(environment: Mapping[str, str]) -> None:
    """Point this process, whose settings were read before the services existed, at them."""
    export(environment)
    settings.SECRET_KEY = environment.get("FLEETLOOP_SECRET_KEY") or settings.SECRET_KEY
    settings.CELERY_BROKER_URL = environment["REDIS_URL"]
    settings.MLFLOW_TRACKING_URI = environment["MLFLOW_TRACKING_URI"]
    storage.forget_store()


def check_store_and_queue(redis_url: str) -> None:
    """A wrong address or key of the operator's own shows here, not in a worker's log."""
    storage.s3().head_bucket(Bucket=storage.store().bucket)
    with Redis.from_url(redis_url, socket_connect_timeout=10) as queue:
        queue.ping()


def _application(web_port: int, trains: bool) -> list[Service]:
    gunicorn = [sys.executable, "-m", "gunicorn", "fleet.wsgi", "--bind", f"{HOST}:{web_port}", "--no-control-socket"]
    commands = {
        "web": [*gunicorn, "--preload", "--workers", "2", "--threads", "8", "--graceful-timeout", "3"],
        "worker": WORKERS["default"],
        "background": WORKERS["background"],
        **({"train": WORKERS["train"]} if trains else {}),
        "scheduler": SCHEDULER,
    }
    return [Service(name, command, CELERY_ENVIRONMENT) for name, command in commands.items()]


def _create_first_user() -> Login | None:
    users = get_user_model().objects
    if users.exists():
        return None
    login = Login(FIRST_USER, secrets.token_urlsafe(12))
    users.create_superuser(login.username, password=login.password)
    return login
