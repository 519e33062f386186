"""Getting a recording ready for review, and finding moments in many.

Each runs in a process of its own, because Django takes its database from the environment once.
"""

import json
import subprocess
import sys

from tests.benchmarks import Result

SEARCH_BUDGET_S = 1.0


def ingest(scratch):
    """A minute of 1280x720 video at 20 fps and of a real car's signals, from staging to ready, in wall time.

    The baseline only transcodes that video, from and to a local disk, on every core.
    """
    figures = _measured("_ingest", scratch)
    return Result(figures.pop("ours"), figures.pop("ffmpeg"), "s", higher_is_better=False, target=4, details=figures)


def search(scratch):
    """The slowest of some searches of 100 hours on PostgreSQL, through the page. The first meets a cold web server.

    The baseline is the time allowed.
    """
    from tests.support.postgres import postgres

    with postgres() as url:
        figures = _measured("_search", scratch, DATABASE_URL=url)
    return Result(
        max(figures["seconds"].values()), SEARCH_BUDGET_S, "s", higher_is_better=False, target=1, details=figures
    )


def _measured(module, scratch, **variables):
    from tests.support.services import fresh_environment

    environment = fresh_environment(scratch) | {"DJANGO_SETTINGS_MODULE": "fleet.settings", "DATABASE_URL": ""}
    start = f"import django; django.setup(); from tests.benchmarks.{module} import main; main()"
    output = subprocess.check_output([sys.executable, "-c", start], env=environment | variables)
    return json.loads(output.splitlines()[-1])


BENCHMARKS = {"ingest": ingest, "search": search}
