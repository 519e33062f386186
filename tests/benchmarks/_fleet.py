# ruff: noqa: E402 - Django's models can be imported only once it is set up.
"""Fills the database of the environment with a large fleet's rows. The files that they name do not exist."""

import os
import random
from datetime import timedelta
from uuid import UUID

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "fleet.settings"
django.setup()

from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from fleet.accounts.models import AuditEntry, User
from fleet.review.models import Annotation
from fleet.runs.models import Drive, Run, RunFile
from fleet.training.models import Dataset, Job, TrainedModel, Version
from fleet.vehicles.models import Group, Vehicle
from pipelines.outputs import Check, GateReport
from tests.benchmarks.lists import CLIPS, MODELS, PASSWORD, RUNS, VEHICLES
from tests.support.scripted_car import header_of
from vehiclelogger.runs.manifest import segment_path

chance, now = random.Random(0), timezone.now()
call_command("migrate", verbosity=0)
admin = User.objects.create_superuser("admin", PASSWORD)
groups = Group.objects.bulk_create(Group(name=f"Depot {number}") for number in range(20))
vehicles = Vehicle.objects.bulk_create(
    Vehicle(
        name=f"car {number}",
        group=chance.choice(groups),
        rig="rig",
        token_hash=str(number),
        enrolled_at=now,
        last_seen=now - timedelta(minutes=chance.expovariate(1 / 600)),
        model_version=chance.choice([MODELS - 1, MODELS]),
    )
    for number in range(VEHICLES)
)

paths = [segment_path(minute, track) for minute in range(10) for track in ("signals", "camera-front")]
header = header_of({path: path.encode() for path in paths}).model_dump(mode="json")
ids = [UUID(int=chance.getrandbits(128)) for _ in range(RUNS + CLIPS)]
Drive.objects.bulk_create((Drive(id=each) for each in ids), batch_size=10_000)
Run.objects.bulk_create(
    (
        Run(
            id=each,
            drive_id=each,
            header_json={},
            vehicle=chance.choice(vehicles),
            name=f"Shift {number}",
            driver=(driver := f"driver {chance.randrange(500)}"),
            driver_key=driver,
            rig="rig",
            rig_label="front 1280x720",
            can_teach=True,
            duration_ns=chance.randrange(60, 1200) * 10**9,
            distance_m=chance.uniform(0, 20_000),
            novelty=chance.betavariate(2, 12),
            started_at=now - timedelta(days=chance.uniform(0, 700)),
            latitude_deg=chance.gauss(48, 0.3),
            longitude_deg=chance.gauss(11, 0.3),
            state=chance.choices(Run.State.values, (1, 30))[0],
            review=chance.choices(Run.Review.values, (2, 7, 1))[0],
            quality=chance.choices(Run.Quality.values, (1, 20, 4, 1))[0],
            **({"capture_rule": "takeover", "cut_from": ids[number - RUNS]} if number >= RUNS else {}),
        )
        for number, each in enumerate(ids)
    ),
    batch_size=2000,
)
Run.objects.update(header_json=header)
video = {"path": paths[1], "size": 1, "state": "confirmed", "playable": True}
RunFile.objects.bulk_create((RunFile(run_id=each, **video) for each in ids), batch_size=5000)
tags = ["rain", "night", "motorway", "roadworks", "tunnel"]
Annotation.objects.bulk_create(Annotation(run_id=each, kind="tag", text=chance.choice(tags)) for each in ids[::3])
AuditEntry.objects.bulk_create(
    (AuditEntry(by=admin, action="accepted", subject_type="run", subject_id=each, subject=each) for each in ids),
    batch_size=10_000,
)

dataset = Dataset.objects.create(name="fleet", rig="rig", is_default=True)
report = GateReport(checks=(Check(name="beats_straight", outcome="passed", summary="It steers."),)).model_dump_json()
for number in range(MODELS):
    version = Version.objects.create(dataset=dataset, commit=f"{number:040}")
    job = Job.objects.create(dataset=dataset, state="succeeded", due_at=now, log="A line of the log.\n" * 2000)
    facts = {"bundle_size": 1, "gate_passed": True, "report": report, "judged_on": version, "trained_on": version}
    TrainedModel.objects.create(dataset=dataset, job=job, **facts)

with connection.cursor() as cursor:
    # Twenty cells of the map for each run.
    cursor.execute(
        """INSERT INTO search_visit (run_id, file_id, cell_x, cell_y, seconds)
        SELECT run.id, file.id, run.longitude_deg / 0.002 + step, run.latitude_deg / 0.002, 15
        FROM runs_run run JOIN runs_runfile file ON file.run_id = run.id, generate_series(1, 20) step"""
    )
    # The update above has left each row twice.
    cursor.execute("VACUUM FULL runs_run")
    cursor.execute("VACUUM ANALYZE")
