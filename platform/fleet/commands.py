"""Django's command line, with the platform's commands first and expected faults in one line."""

import os
import sys

import django
from django.core.management import execute_from_command_line, get_commands, load_command_class
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from fleet.faults import explain
from fleet.home import PlatformHome
from fleet.stack.discovery import announced, export
from vehiclelogger import __version__
from vehiclelogger.errors import FleetloopError

# These start the services and create the database; every other command of ours uses them.
_STARTERS = ("demo", "serve")
_LOOP_ORDER = (*_STARTERS, "vehicle", "import", "train", "approve", "rollout")
_ACCOUNT_COMMANDS = ("changepassword", "createsuperuser")


def run(words: list[str]) -> None:
    try:
        _dispatch(words)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except Exception as error:
        if "--traceback" in words or (line := explain(error)) is None:
            raise
        sys.exit(line)


def _dispatch(words: list[str]) -> None:
    if words in (["--version"], ["version"]):
        print(__version__)
        return
    home = PlatformHome.from_environment()
    name = words[0] if words else "help"
    if name not in _STARTERS:
        export(announced(home))
    django.setup()
    if words in ([], ["help"], ["--help"], ["-h"]):
        print(_overview())
        return
    if name in (*_our_commands(), *_ACCOUNT_COMMANDS) and name not in _STARTERS and not {"-h", "--help"} & set(words):
        _require_database(home)
    execute_from_command_line(["fleetloop", *words])


def _our_commands() -> list[str]:
    ours = {name for name, app in get_commands().items() if app.startswith("fleet.")}
    return [name for name in _LOOP_ORDER if name in ours] + sorted(ours - set(_LOOP_ORDER))


def _overview() -> str:
    apps = get_commands()
    summaries = {name: load_command_class(apps[name], name).help.partition("\n")[0] for name in _our_commands()}
    summaries |= {
        "createsuperuser": "Add an admin, who adds other people on the site.",
        "changepassword": "Set a person's password.",
    }
    return "\n".join(
        [
            "Usage: fleetloop COMMAND [OPTIONS]",
            "",
            *(f"  {name:<17}{summary}" for name, summary in summaries.items()),
            "",
            "`fleetloop COMMAND --help` describes one. `fleetloop help --commands` lists Django's own too.",
        ]
    )


def _require_database(home: PlatformHome) -> None:
    # Merely connecting would create an empty SQLite file.
    if not os.environ.get("DATABASE_URL") and not home.database.exists():
        raise FleetloopError(
            f"There is no database in {home.root}. Run `fleetloop serve`, or set FLEETLOOP_HOME or DATABASE_URL."
        )
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        raise FleetloopError("The database is not up to date. Restart `fleetloop serve`, or run `fleetloop migrate`.")
