import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest.mock import Mock
from uuid import uuid4

import pytest
from botocore.exceptions import EndpointConnectionError
from django.core.management import call_command
from django.db import connection, models
from django.utils import timezone

from fleet.accounts.models import AuditEntry
from fleet.lineage import clearing, tasks
from fleet.lineage.erasing import erase_run
from fleet.lineage.models import Erasure
from fleet.runs import objects
from fleet.runs.declaring import declare_run
from fleet.runs.models import Run, RunFile
from fleet.runs.services import review_runs
from fleet.storage import s3, store
from fleet.training import jobs
from fleet.training import services as training
from fleet.training.models import Job, TrainedModel, Version
from fleet.training.tasks import run_job
from pipelines.datasets.files import PULLED_FOLDERS, cache_folder, run_caches
from pipelines.stages import run_stage
from tests.e2e.test_uploads import Car
from tests.support.datasets import TINY
from tests.support.runs import make_run
from tests.support.scripted_car import ScriptedCar, header_of, revised
from tests.support.waiting import wait_for
from vehiclelogger.errors import FleetloopError
from vehiclelogger.recording.spool import Receipt
from vehiclelogger.runs.manifest import Capture

VIDEO = "segments/00000/camera-front.mcap"


@pytest.fixture
def car(transactional_db, services, tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETLOOP_HOME", str(tmp_path / "home"))
    return ScriptedCar("van")


@pytest.fixture
def upload(car, tmp_path):
    def upload(**options):
        car.upload(run := make_run(tmp_path / uuid4().hex, **{"seconds": 1} | options))
        return Run.objects.get(pk=run.manifest.id)

    return upload


def stored_of(run_id):
    unfinished = [upload["Key"] for upload in s3().list_multipart_uploads(Bucket=store().bucket).get("Uploads", [])]
    return sorted({key.partition("/")[0] for key in (*objects.keys_under(""), *unfinished) if str(run_id) in key})


def test_erasing_removes_a_runs_files_uploads_rows_and_clips_and_nothing_else(client, car, upload, admin):
    run = upload(name="Home")
    copy = upload(drive_id=run.drive_id)
    clip = header_of({VIDEO: b"unfinished"}, drive_id=run.drive_id, capture=Capture(rule="takeover", source=run.pk))
    car.declare(clip), car.send_parts(clip, VIDEO, b"unfinished")
    run.annotations.create(kind="note", text="My street")
    assert (stored_of(run.pk), stored_of(clip.manifest.id)) == (["previews", "runs"], ["staging"])

    client.force_login(admin)
    plan = client.get(url := f"/api/v1/runs/{run.pk}/erase").json()
    assert (plan["clips"], plan["other_copies"], plan["file_count"]) == ([str(clip.manifest.id)], [str(copy.pk)], 3)
    assert client.post(url, {"reason": "Asked"}, content_type="application/json").status_code == 202

    assert stored_of(run.pk) == stored_of(clip.manifest.id) == ["erased"]
    assert stored_of(copy.pk) == ["previews", "runs"]
    assert (
        set(RunFile.objects.values_list("run", flat=True)) == set(Run.objects.values_list("pk", flat=True)) == {copy.pk}
    )
    assert list(AuditEntry.objects.filter(action="erased").values_list("by", "detail")) == [(admin.pk, "Asked")] * 2
    assert all(row["cleared_at"] for row in client.get("/api/v1/erasures").json()["items"])
    assert client.post(url, {}, content_type="application/json").status_code == 404


def test_no_row_can_keep_a_run_from_being_erased_or_outlive_it_unnoticed():
    for model in (Run, RunFile):
        pointing = [
            field for field in model._meta.get_fields(include_hidden=True) if field.auto_created and not field.concrete
        ]
        assert {field.on_delete for field in pointing if not field.many_to_many} <= {models.CASCADE, models.SET_NULL}


def test_only_an_admin_erases_and_the_command_wants_yes(upload, approver, capsys):
    run = upload(name="Home")
    with pytest.raises(FleetloopError, match="takes the role admin"):
        erase_run(run=run, by=approver)
    with pytest.raises(FleetloopError, match="add --yes"):
        call_command("erase", "home")
    assert "What cannot be removed" in capsys.readouterr().out
    assert "runs" in stored_of(run.pk)
    call_command("erase", "home", "--yes")
    assert stored_of(run.pk) == ["erased"]
    with pytest.raises(FleetloopError, match="already been erased"):
        erase_run(run=run, by=None)


def test_a_crash_an_outage_and_a_late_writer_only_delay_the_clearing(upload, monkeypatch):
    def time_passes():
        Erasure.objects.update(due_at=timezone.now())
        tasks.clear_erased()
        return Erasure.objects.get()

    run = upload()
    with monkeypatch.context() as patch:
        patch.setattr("fleet.accounts.audit.record", Mock(side_effect=SystemExit))
        with pytest.raises(SystemExit):
            erase_run(run=run, by=None)
    assert (run.files.count(), Erasure.objects.count(), stored_of(run.pk)) == (2, 0, ["previews", "runs"])

    with monkeypatch.context() as patch:
        patch.setattr(tasks.clear_erased, "delay", lambda: None)
        erase_run(run=run, by=None)
        patch.setattr(objects, "delete", Mock(side_effect=EndpointConnectionError(endpoint_url="http://store")))
        erasure = time_passes()
    assert (erasure.cleared_at, "cannot be reached" in erasure.problem) == (None, True)
    assert (time_passes().problem, stored_of(run.pk)) == ("", ["erased"])

    objects.put(f"previews/{run.pk}/late.mp4", b"video", "video/mp4")
    Erasure.objects.update(cleared_at=timezone.now() - timedelta(days=2))
    assert (time_passes().due_at, stored_of(run.pk)) == (None, ["erased"])


def test_an_erased_run_and_its_late_clips_cannot_come_back(car):
    car.declare(header := header_of({VIDEO: b"video"}))
    erase_run(run=Run.objects.get(), by=None)
    grown = revised(header_of({VIDEO: b"video", "segments/00001/signals.mcap": b"more"}), id=header.manifest.id)
    clip = header_of({VIDEO: b"clip"}, capture=Capture(rule="takeover", source=header.manifest.id))
    for declared in (grown, clip):
        unwanted = {"files": {file.path: "confirmed" for file in declared.manifest.files}}
        assert car.declare(declared).json() == car.finish(declared, VIDEO).json() == unwanted
        assert car.plan(declared, VIDEO).json() == {"parts": []}
        with pytest.raises(FleetloopError, match="was erased on"):
            declare_run(header=declared, vehicle=None)
    assert ScriptedCar("other").finish(header, VIDEO).status_code == 404
    assert not Run.objects.exists()


def test_a_version_that_held_the_run_is_not_rebuilt_even_from_a_cache_and_the_cache_goes(upload, tmp_path):
    kept, erased = upload(seconds=12), upload(seconds=12)
    review_runs(runs=[kept, erased], accept=True, by=None, split="train")
    for split in ("validation", "test"):
        review_runs(runs=[upload(seconds=2)], accept=True, by=None, split=split)
    call_command("dataset", "pull", "--out", str(tmp_path / "first"), "--set", *TINY)
    commit = Version.objects.get().commit
    call_command("dataset", "pull", "--commit", commit[:8], "--out", str(clone := tmp_path / "again"))
    assert (clone / "dataset.json").read_bytes() == (tmp_path / "first/dataset.json").read_bytes()
    shutil.rmtree(clone / PULLED_FOLDERS[0])
    run_stage("prepare", clone)
    assert {path.relative_to(cache_folder()).parts[0] for path in cache_folder().rglob("*")} == {run_caches().name}
    assert list((run_caches() / str(erased.pk)).rglob("*.rgb"))

    erase_run(run=erased, by=None)
    cause = f"held run {erased.pk}, which has been erased"
    with pytest.raises(FleetloopError, match=cause):
        run_stage("prepare", clone)
    with pytest.raises(FleetloopError, match=cause):
        call_command("dataset", "pull", "--commit", commit, "--out", str(tmp_path / "third"))
    clearing.clear_host()
    assert [(run_caches() / str(run.pk)).exists() for run in (kept, erased)] == [True, False]
    call_command("dataset", "pull", "--out", str(tmp_path / "fourth"))
    assert list(Version.objects.values_list("run_count", "held_erased")) == [(3, False), (4, True)]


def test_a_job_that_uses_the_run_is_stopped_and_its_successor_trains_without_it(control, dataset, accept):
    def deliver(job):
        try:
            run_job(job.pk)
        finally:
            connection.close()

    run = accept()
    job, _ = training.start_training(dataset=dataset, by=None, overrides=["train.epochs=3"])
    (control / "hold").touch()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(deliver, job)
        wait_for(lambda: Job.objects.filter(stage="train").exists())
        erase_run(run=run, by=None)
    (control / "hold").unlink()
    successor, job = Job.objects.all()
    assert (job.state, successor.overrides) == ("cancelled", ["train.epochs=3"])
    assert job.failure.endswith(f"was erased. {successor} takes its place.")
    deliver(successor)
    model = TrainedModel.objects.get()
    assert (model.saw_erased, model.trained_on.run_count) == (False, 1)


def test_a_model_that_was_already_stored_is_published_and_flagged(control, dataset, monkeypatch):
    job, _ = training.start_training(dataset=dataset, by=None)
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "finish", Mock(side_effect=OSError))
        run_job(job.pk)
    erase_run(run=Run.objects.get(), by=None)
    run_job(job.pk)
    assert (Job.objects.get().state, TrainedModel.objects.get().saw_erased) == ("succeeded", True)


def test_a_car_that_was_half_way_through_the_run_stops_sending_it(live_server, services, tmp_path):
    car = Car(tmp_path, live_server.url)
    header = car.record().header
    with car.identity.client() as client:
        (spooled,) = car.spool.runs()
        spooled.save_receipt(Receipt(declared=spooled.digest, files=client.declare(header).files))
    erase_run(run=Run.objects.get(), by=None)
    car.upload()
    assert (car.spool.backlog().files, Run.objects.count(), stored_of(header.manifest.id)) == (0, 0, ["erased"])
