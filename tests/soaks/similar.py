"""`python -m tests.soaks.similar`: how often "more like this" finds the same stretch of simulated road in another run.

The fleet has one drive of each road by day. Then every road is driven again by another driver, in one kind of light,
and each second of those drives is asked about through the API. They crowd each other's results, as a fleet's would.
"""

import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import django
import numpy as np

from vehiclelogger.sim.driver import Driver
from vehiclelogger.sim.record import record_scene
from vehiclelogger.sim.scene import CountryRoad
from vehiclelogger.sim.sky import Weather

ROADS, FLEET_S, AGAIN_S = range(11, 17), 40, 10
SAME_STRETCH_M, FIRST = 30, 5
LIGHTS = ("the same weather", "other weather", "night")
TARGETS = {"the same weather": 0.9, "other weather": 0.8}


class Drive(CountryRoad):
    def __init__(self, road, light=None):
        weather = Weather.of(road + 100 * (light == "other weather"))
        with patch.object(Weather, "of", lambda *_: weather):
            super().__init__(road, light="night" if light == "night" else "day", gusts=light is None)
        self.road, self.track = road, []
        if light:
            chance, world = np.random.default_rng([road, LIGHTS.index(light)]), self.world
            self._driver = Driver(int(chance.integers(100, 1000)))
            world.lane = world.lane._replace(station_m=chance.uniform(0, 300))
            world.recentre()

    def notes(self, now_ns):
        self.track.append((self.world.time_s, self.world.lane.station_m))
        return super().notes(now_ns)

    def station_m(self, at_s):
        return np.interp(at_s, *np.transpose(self.track))


def shares_found(scratch):
    from fleet.analysis.services import set_analyser
    from fleet.analysis.working import WORKER
    from fleet.lineage.erasing import erase_run
    from fleet.runs.importing import import_folder
    from tests.support.people import Api, person

    def add(light, seconds):
        runs = {}
        for road in ROADS:
            record_scene(folder := scratch / f"{road} {light}", drive := Drive(road, light), seed=road, seconds=seconds)
            runs[import_folder(folder=folder)] = drive
        while WORKER.take_a_turn():
            pass
        return runs

    def place_found(run, drive, at_s):
        answer = api("GET", f"runs/{run.pk}/similar", at_s=at_s, limit=FIRST).json()
        asked_m = drive.station_m(answer["analysed_s"])
        for place, item in enumerate(answer["items"]):
            other = fleet.get(item["run_id"])
            if other and other.road == drive.road and abs(other.station_m(item["at_s"]) - asked_m) <= SAME_STRETCH_M:
                return place
        return FIRST

    set_analyser(name="similar", automatic=True, settings={}, by=None)
    api, fleet = Api(person("reviewer")), {str(run.pk): drive for run, drive in add(None, FLEET_S).items()}
    for light in LIGHTS:
        runs = add(light, AGAIN_S)
        places = np.array([place_found(run, drive, at_s) for run, drive in runs.items() for at_s in range(AGAIN_S)])
        share = np.mean(places < FIRST)
        print(
            f"{light}: of {len(places)}, {share:.0%} in the first {FIRST} and {np.mean(places == 0):.0%} first",
            flush=True,
        )
        yield light, share
        for run in runs:
            erase_run(run=run, by=None)


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.support.django_settings"
    django.setup()
    from django.core.management import call_command
    from django.test.utils import setup_test_environment

    from fleet.analysis.tasks import analyse_in_background
    from tests.support.services import running_services

    setup_test_environment()
    call_command("migrate", verbosity=0)
    # The work is done in `shares_found`, for several runs at a time, so that the model is loaded less often.
    with (
        tempfile.TemporaryDirectory() as folder,
        running_services(Path(folder)),
        patch.object(analyse_in_background, "apply_async"),
    ):
        shares = dict(shares_found(Path(folder)))
    sys.exit(any(shares[light] < target for light, target in TARGETS.items()))


if __name__ == "__main__":
    main()
