"""Whether a fleet learns from its own mistakes: `python -m tests.soaks.night [--minutes 60]`.

On the real platform, two loggers teach the demo's small model by day. Then they keep their video and drive wet
nights with that model in shadow mode, under one capture rule. Clips come home and start a training; the one step
taken for them is to approve its model. The models that the cars held then drive the same unseen roads, beside one
that was trained on as many bytes of random clips. The last line is a JSON summary, and the exit status says whether
the targets were met.
"""

import argparse
import itertools
import json
import os
import random
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean

import cv2
import django

from pipelines.datasets.files import FromFolders
from pipelines.datasets.version import DatasetRun, Span, Stretch
from pipelines.params import DEMO_OVERRIDES, Params
from tests.support.captures import give_rules
from tests.support.car import Logger
from tests.support.datasets import quiet
from tests.support.services import fresh_environment
from tests.support.waiting import wait_for
from vehiclelogger.capture.cutter import Cutter
from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.driving.store import ModelStore
from vehiclelogger.home import CarHome
from vehiclelogger.recording.spool import Spool
from vehiclelogger.sim import closed_loop

NIGHT = "wet-night"
DAY_ROADS, DAY_MINUTES = range(1, 5), 2
FIRST_NIGHT_ROAD, NIGHT_MINUTES, MOST_NIGHTS = 21, 2, 15
UNSEEN_ROADS = range(301, 313)
RULE = {"name": "disagreement", "trigger": "disagreement", "degrees": 8, "before_s": 3, "after_s": 2, "apart_s": 30}
TRIGGER_MINUTES = 2.5
OTHER_TRIALS_S = 1800
PATIENCE_S = 1800


def say(text):
    print(text, file=sys.stderr, flush=True)


class Fleet:
    def __init__(self, folder, url):
        from fleet.vehicles.services import add_vehicle

        self.cars = [Logger(folder / name) for name in ("one", "two")]
        for car in self.cars:
            car("enrol", url, add_vehicle(name=car.home.root.parent.name)[1])

    def running(self, profile=""):
        stack = ExitStack()
        for car in self.cars:
            car.home.profile.write_text(profile)
            stack.enter_context(car.running())
        return stack

    def drive(self, roads, minutes, light):
        """A road for each car. It returns when the platform has all that they will send."""

        def drive(car, road):
            car("simulate", "--fast", "--seed", road, "--minutes", minutes, "--light", light)

        with ThreadPoolExecutor() as pool:
            list(pool.map(drive, self.cars, roads))

    def runs(self):
        return [run.reader() for car in self.cars for run in Spool(car.home.spool).runs()]

    def approve(self, job):
        """Wait for the job's model, approve it, and give the bundle once both cars run it."""
        from fleet.accounts.models import User
        from fleet.training.services import approve_model

        wait_for(lambda: job.refresh_from_db() or job.state not in job.ACTIVE, seconds=PATIENCE_S)
        assert job.state == job.State.SUCCEEDED, job.failure
        model = job.dataset.trained_models.latest("pk")
        for check in json.loads(model.report)["checks"]:
            say(f"  {check['name']}, {check['outcome']}: {check['summary']}")
        approve_model(model=model, by=User.objects.get(), reason="Approved by the soak.")
        stores = [ModelStore(car.home) for car in self.cars]
        wait_for(lambda: all((own := each.current()) and own.version == model.pk for each in stores), PATIENCE_S)
        return Bundle.open(stores[0].current().path)


def teach_by_day(fleet):
    from fleet.runs.models import Run
    from fleet.runs.services import review_runs
    from fleet.training import datasets

    with fleet.running():
        for roads in zip(DAY_ROADS[::2], DAY_ROADS[1::2], strict=True):
            fleet.drive(roads, DAY_MINUTES, "day")
        dataset = datasets.dataset_for(run=Run.objects.first())
        datasets.configure_dataset(dataset=dataset, overrides=DEMO_OVERRIDES, trigger_minutes=TRIGGER_MINUTES)
        review_runs(runs=Run.objects.all(), accept=True, by=None)
        return dataset, fleet.approve(wait_for(dataset.jobs.first))


def meet_the_night(fleet, dataset):
    from fleet.captures.services import create_rule
    from fleet.runs.models import Run

    create_rule(group=None, fields=RULE | {"accepts_clips": True}, by=None)
    with fleet.running('[upload]\nvideo = "on_request"\n'):
        wait_for(lambda: all(car.home.capture_rules.exists() for car in fleet.cars), seconds=PATIENCE_S)
        roads = itertools.count(FIRST_NIGHT_ROAD)
        for _ in range(MOST_NIGHTS):
            fleet.drive([next(roads) for _ in fleet.cars], NIGHT_MINUTES, NIGHT)
            say(f"  {Run.objects.accepted().exclude(cut_from=None).count()} clips are home")
            if dataset.jobs.count() > 1:
                return fleet.approve(dataset.jobs.latest("pk"))
    raise AssertionError("The clips never started a training.")


def video_bytes(headers):
    return sum(file.size for header in headers for file in header.manifest.files if file.camera)


def with_random_clips(version, fleet, folder):
    """The same version, but for random clips of the same drives, in the same splits and of about the same bytes."""
    chosen = [run for run in version.runs if run.header.manifest.capture]
    splits = {run.header.manifest.capture.source: run.stretches[0].split for run in chosen}
    home = CarHome(folder)
    for car in fleet.cars:
        for source in (car.home.spool / str(run_id) for run_id in splits):
            if source.exists():
                shutil.copytree(source, home.spool / source.name, copy_function=os.link)
    give_rules(home, RULE | {"trigger": "random", "apart_s": RULE["apart_s"] / 3})
    Cutter(home, spool := Spool(home.spool), spool.make_room).cut()
    clips = [run.reader() for run in spool.runs() if run.header.manifest.capture]
    clips.sort(key=lambda clip: (clip.manifest.drive_id, clip.header.start_ns))
    random.Random(0).shuffle(clips)

    left = {
        split: video_bytes(run.header for run in chosen if run.stretches[0].split == split) for split in splits.values()
    }
    runs = [run for run in version.runs if not run.header.manifest.capture]
    for clip in clips:
        split, size = splits[clip.manifest.capture.source], video_bytes([clip.header])
        if left[split] >= size / 2:
            left[split] -= size
            span = {"start_ns": clip.header.start_ns, "end_ns": clip.header.duration_ns}
            runs.append(
                DatasetRun(header=clip.header, stretches=[Stretch(**span, split=split)], captured=[Span(**span)])
            )
    return version.model_copy(update={"runs": tuple(runs)}), clips


def train_here(version, runs):
    from pipelines.export import export
    from pipelines.prepare import prepare
    from pipelines.recipes import load_recipe
    from pipelines.train import train

    params = Params.load(DEMO_OVERRIDES)
    prepared = prepare(version, load_recipe(params.recipe), params.prepare, FromFolders(runs), quiet)
    return export(prepared, params.train, train(prepared, params.train, quiet).weights, {}, int8=params.export.int8)


def drive_unseen(bundle, light, seconds):
    def drive(road):
        pilot = Pilot(bundle)
        return closed_loop(
            lambda time_ns, frame: pilot.step(time_ns, frame)["steering"],
            seed=road,
            seconds=seconds / len(UNSEEN_ROADS),
            rate_hz=bundle.manifest.rate_hz,
            light=light,
        )

    scores = [drive(road) for road in UNSEEN_ROADS]
    return {
        "interventions": sum(score.interventions for score in scores),
        "autonomy": round(fmean(score.autonomy for score in scores), 4),
        "mean_lateral_error_m": round(fmean(score.mean_lateral_error_m for score in scores), 3),
    }


def soak(folder, seconds):
    from fleet.runs.models import Run, RunFile
    from fleet.stack.running import running_stack
    from fleet.training.composition import make_version

    with running_stack() as stack:
        fleet = Fleet(folder, stack.url)
        say("By day")
        dataset, day_model = teach_by_day(fleet)
        by_day = list(Run.objects.values_list("pk", flat=True))
        say("By night")
        next_model = meet_the_night(fleet, dataset)
        taught_by = dataset.trained_models.latest("pk").trained_on.stretches.values("run_id")
        version = make_version(dataset, Run.objects.filter(pk__in=taught_by).order_by("created_at", "pk"))
        sent = RunFile.objects.exclude(run__in=by_day).filter(path__contains="/camera-", state="confirmed")
        sent_bytes = sum(sent.values_list("size", flat=True))
    nights = [run.header for run in fleet.runs() if run.manifest.id not in by_day and not run.manifest.capture]

    say("With random clips")
    other, clips = with_random_clips(version, fleet, folder / "random")
    models = {"day": day_model, "next": next_model, "random": train_here(other, [*fleet.runs(), *clips])}
    say("On unseen roads")
    night = {name: drive_unseen(model, NIGHT, seconds) for name, model in models.items()}
    say(f"  {night}")
    day = {name: drive_unseen(model, "day", OTHER_TRIALS_S) for name, model in models.items()}
    share = sent_bytes / video_bytes(nights)
    taught = {
        name: [run.header for run in each.runs if run.header.manifest.capture]
        for name, each in (("next", version), ("random", other))
    }
    return {
        "trial_minutes": {"wet_night": seconds / 60, "others": OTHER_TRIALS_S / 60},
        "wet_night": night,
        "by_day": day,
        "day_model_on_a_clear_night": drive_unseen(day_model, "night", OTHER_TRIALS_S),
        "night_minutes_driven": len(nights) * NIGHT_MINUTES,
        "clips": {name: {"count": len(own), "video_bytes": video_bytes(own)} for name, own in taught.items()},
        "share_of_night_video_uploaded": round(share, 4),
        "passed": night["day"]["interventions"] >= 40
        and night["next"]["interventions"] <= night["day"]["interventions"] / 2
        and day["next"]["autonomy"] >= day["day"]["autonomy"] - 0.01
        and share <= 0.2,
    }


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soaks.night", description=__doc__)
    parser.add_argument("--minutes", type=float, default=60, help="of each model in the wet night (default 60)")
    seconds = parser.parse_args().minutes * 60
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as folder:
        environment = fresh_environment(folder) | {"DJANGO_SETTINGS_MODULE": "fleet.settings", "DATABASE_URL": ""}
        os.environ.clear()
        os.environ.update(environment)
        django.setup()
        summary = soak(Path(folder), seconds)
    print(json.dumps(summary))
    sys.exit(not summary["passed"])


if __name__ == "__main__":
    main()
