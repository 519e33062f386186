import json
import re
import time
from dataclasses import replace

import httpx
import numpy as np
from django.conf import settings
from django.db import connection
from django.test import Client

from fleet.accounts.models import User
from fleet.runs.contents import read_contents
from fleet.runs.declaring import declare_run
from fleet.search.indexing import entries_of, save_entries
from fleet.stack.running import running_stack
from tests.support.data import DATA
from vehiclelogger.importers import import_run
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import SEGMENT_NS, SIGNALS_TRACK, Manifest, segment_path
from vehiclelogger.runs.timing import Timing
from vehiclelogger.units import DRIVING_SIGNALS, NS_PER_S

RUNS, MINUTES = 100, 60
PEDAL_NS = 20 * NS_PER_S, 22 * NS_PER_S


def index_hours(scratch):
    """The RAV4's minute again and again, each time at another speed. Gives how often it braked above 50 km/h."""
    car = import_run([DATA / "rav4/segment"], scratch / "rav4", profile=DATA / "rav4/profile.toml").run
    sealed = car.files(SIGNALS_TRACK)[0]
    minute = read_contents(car.header, sealed.path, car.locate(sealed))
    speed, brake = minute.signals["speed"], minute.signals["brake"]
    is_pressed, is_meanwhile = ((PEDAL_NS[0] <= each.time_ns) & (each.time_ns < PEDAL_NS[1]) for each in (brake, speed))
    random, brakings = np.random.default_rng(0), 0
    files = [
        sealed.model_copy(
            update={"path": segment_path(n, SIGNALS_TRACK), "start_ns": n * SEGMENT_NS, "end_ns": (n + 1) * SEGMENT_NS}
        )
        for n in range(MINUTES)
    ]
    for _ in range(RUNS):
        header = RunHeader(manifest=Manifest(state="closed", files=files), timing=Timing(origin_ns=0))
        for number, file in enumerate(declare_run(header=header, vehicle=None).files.all()):
            speeds, pedal = speed.values * random.uniform(0.5, 1.5), is_pressed * random.uniform(0, 0.7)
            brakings += bool(pedal.max() > 0.5 and speeds[is_meanwhile].max() > 50 / 3.6)
            signals = minute.signals | {"speed": speed.with_values(speeds), "brake": brake.with_values(pedal)}
            moved = {
                name: replace(signals[name], time_ns=signals[name].time_ns + number * SEGMENT_NS)
                for name in DRIVING_SIGNALS
            }
            save_entries(file=file, entries=entries_of(file, replace(minute, signals=moved)))
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")
    return brakings


def main():
    with running_stack(trains=False) as stack:
        searches = {
            "speed > 50 km/h and brake > 0.5": index_hours(settings.HOME.parent),
            "speed > 300 km/h or abs(steering) > 500 deg or throttle > 1 or brake > 0.9 or acceleration > 9 g": 0,
            "brake": RUNS * MINUTES,
        }
        stack.backends.wait_for_mlflow()
        (browser := Client()).force_login(User.objects.get())
        seconds = {}
        with httpx.Client(
            base_url=stack.url, cookies={name: each.value for name, each in browser.cookies.items()}
        ) as site:
            for condition, count in searches.items():
                start_s = time.perf_counter()
                page = site.get("/runs/search/", params={"q": condition}, timeout=60).raise_for_status().text
                seconds[condition] = round(time.perf_counter() - start_s, 3)
                assert re.search(f">{count:,} moments in 100 h" if count else ">100 h of recording was searched", page)
    print(json.dumps({"seconds": seconds}))
