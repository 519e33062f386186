"""The list pages of a large fleet, on PostgreSQL, through the web server."""

import re
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta

from tests.benchmarks import NotRunError, Result

RUNS, CLIPS, VEHICLES, MODELS = 100_000, 10_000, 1000, 1000
PASSWORD = "benchmark"
REPEATS, LIMIT_MS = 40, 200

_SORTS = ("date", "vehicle", "driver", "place", "length", "quality", "state", "tag", "-novelty")
_LAST_MONTH = (datetime.now(UTC) - timedelta(days=30)).date()
_RUN_QUERIES = (
    *("", "page=2000", "page=4000", "review=pending", "vehicle=car+7", "group=3", "driver=driver+7", "name=ft+77"),
    *(f"since={_LAST_MONTH}", "place=48,+11", "place=48,+11&radius_m=10000", "tag=rain", "quality=bad"),
    "review=pending&sort=-novelty",
    *("state=uploading", f"review=accepted&tag=night&quality=clean&since={_LAST_MONTH}&sort=-length"),
    *(f"sort={key}" for key in _SORTS),
)
PAGES = (
    *(f"/runs/?{query}" for query in _RUN_QUERIES),
    *("/", "/clips/", "/vehicles/", "/datasets/", "/training/", "/models/", "/rollouts/", "/people/audit/"),
    "/api/v1/runs",
)


def lists(scratch):
    """The slowest page's 95th percentile, against the limit."""
    import httpx
    import numpy as np

    from tests.support.platform import Platform
    from tests.support.postgres import postgres, postgres_programs

    if not postgres_programs():
        raise NotRunError("PostgreSQL is not installed")
    with postgres() as url:
        platform = Platform(scratch, DATABASE_URL=url)
        subprocess.run([sys.executable, "-m", "tests.benchmarks._fleet"], env=platform.environment, check=True)
        with platform.serving(), httpx.Client(base_url=platform.url, timeout=60) as browser:
            token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get("/login/").text)[1]
            browser.post("/login/", data={"username": "admin", "password": PASSWORD, "csrfmiddlewaretoken": token})

            def took_ms(page):
                start = time.perf_counter()
                browser.get(page).raise_for_status()
                return 1000 * (time.perf_counter() - start)

            # The first rounds are not counted: the other services are still starting.
            times_ms = np.array([[took_ms(page) for page in PAGES] for _ in range(REPEATS + 5)])[5:]
    by_page = dict(zip(PAGES, np.percentile(times_ms, 95, axis=0).round().tolist(), strict=True))
    details = {"runs": RUNS, "p95_of_all_ms": round(np.percentile(times_ms, 95)), "p95_ms": by_page}
    return Result(max(by_page.values()), LIMIT_MS, "ms", False, 1, details)


BENCHMARKS = {"lists": lists}
