from datetime import UTC, datetime

import pytest
from django.core.management import call_command
from django.core.management.base import SystemCheckError
from django.utils import timezone

from fleet.runs.models import Drive, Run
from fleet.runs.previews import Anchor, Preview, Trace
from fleet.runs.services import review_runs
from fleet.training import composition, datasets, jobs, services, tasks, tracks
from fleet.training.models import Dataset, Job
from vehiclelogger.errors import FleetloopError


def new_minutes(dataset):
    return composition.new_ns(dataset) / 60e9


def test_a_rigs_first_accepted_run_makes_its_dataset_and_simulated_runs_get_another(accept):
    accept(1), accept(2), accept(4, simulated=True)
    assert {each.simulated: new_minutes(each) for each in Dataset.objects.all()} == {False: 3, True: 4}


def test_a_run_without_steering_makes_no_dataset_and_counts_for_nothing(accept):
    accept(60, streams=["speed"])
    assert not Dataset.objects.exists()
    assert new_minutes(datasets.dataset_for(run=accept(1))) == 1


def test_thirty_accepted_minutes_start_one_job(accept, add_run, sent, django_capture_on_commit_callbacks):
    accept(29), add_run(60)
    assert not Job.objects.exists()
    with django_capture_on_commit_callbacks(execute=True):
        accept(1), accept(40)
    assert sent == [Job.objects.get(trigger="minutes").pk]


def test_the_environment_sets_the_trigger_and_a_dataset_overrides_it(accept, monkeypatch):
    monkeypatch.setenv("FLEETLOOP_TRAIN_AFTER_MINUTES", "5")
    dataset = datasets.dataset_for(run=accept(2))
    assert dataset.trains_after_ns == 300e9
    datasets.configure_dataset(dataset=dataset, overrides=["train.epochs=2"], trigger_minutes=1.5)
    assert Job.objects.get().overrides == ["train.epochs=2"]


@pytest.mark.parametrize("value", ["soon", "0", "nan"])
def test_a_bad_trigger_is_refused_at_start_up(value, monkeypatch):
    monkeypatch.setenv("FLEETLOOP_TRAIN_AFTER_MINUTES", value)
    with pytest.raises(SystemCheckError, match="FLEETLOOP_TRAIN_AFTER_MINUTES"):
        call_command("check")


def test_a_bad_override_is_refused_and_not_kept(dataset):
    with pytest.raises(FleetloopError, match="no parameter"):
        datasets.configure_dataset(dataset=dataset, overrides=["train.epoks=2"])
    assert Dataset.objects.get().overrides == []


def test_copies_of_a_drive_count_once_before_and_after_training(accept):
    first = accept(20)
    accept(20, drive_id=first.drive_id)
    dataset = Dataset.objects.get()
    assert new_minutes(dataset) == 20

    job = jobs.claim(services.start_training(dataset=dataset, by=None)[0].pk)
    assert list(job.runs.all()) == [first]
    accept(21, drive_id=first.drive_id)
    assert new_minutes(dataset) == 1


def test_driving_accepted_during_a_job_starts_the_next_when_it_ends(accept):
    accept(30)
    job = jobs.claim(Job.objects.get().pk)
    accept(30)
    assert Job.objects.count() == 1
    jobs.finish(job)
    assert jobs.claim(Job.objects.get(state="queued").pk).runs.count() == 2


def test_a_failed_job_does_not_restart_until_there_is_enough_new_driving(accept):
    accept(30, split="test")
    tasks.run_job(Job.objects.get().pk)
    Job.objects.update(due_at=timezone.now())
    tasks.tend_jobs()
    accept(1)
    assert "No driving is left for train or validation" in Job.objects.get(state="failed").failure
    assert Job.objects.count() == 1
    assert not Drive.objects.filter(stretches__isnull=False).exists()
    accept(29)
    assert Job.objects.filter(state="queued").exists()


def test_a_version_fixes_splits_for_good_and_drops_rejected_runs(accept):
    def splits_by_run():
        dataset = Dataset.objects.get()
        version = composition.make_version(dataset, composition.teaching_runs(dataset))
        return {run.header.manifest.id: run.stretches for run in version.runs}

    road, pinned = accept(3), accept(1, split="test")
    before = splits_by_run()
    assert [stretch.split for stretch in before[road.pk]] == ["train", "validation"]
    assert [(stretch.split, stretch.end_ns) for stretch in before[pinned.pk]] == [("test", pinned.duration_ns)]

    review_runs(runs=[pinned], accept=False, by=None)
    later = accept(2)
    after = splits_by_run()
    assert set(after) == {road.pk, later.pk}
    assert after[road.pk] == before[road.pk]


def drive_north(run, start_deg):
    """Give a run the preview of a track at 22 m/s."""
    offsets_ms = list(range(0, run.duration_ns // 10**6, 500))
    columns = [[start_deg + offset_ms * 2e-7 for offset_ms in offsets_ms], [11.0] * len(offsets_ms)]
    anchor = Anchor(clock="gnss", arrival_ns=0, stamp_ns=0)
    preview = Preview(traces=[Trace(stream="gps", anchor=anchor, offsets_ms=offsets_ms, columns=columns)])
    run.files.filter(path=run.header.manifest.files[0].path).update(preview=preview.model_dump())


@pytest.mark.parametrize(("hold_out", "least", "most"), [("run", 0.99, 1), ("area", 0, 0.02)])
def test_a_daily_route_is_all_seen_unless_an_area_is_held_out(accept, hold_out, least, most):
    for _ in range(3):
        drive_north(accept(8, streams=["steering", "gps"]), 48)
    datasets.configure_dataset(dataset=(dataset := Dataset.objects.get()), hold_out=hold_out)
    route = tracks.route_overlap(composition.make_version(dataset, composition.teaching_runs(dataset)))
    assert least <= route.seen_m / route.test_m <= most


def test_holding_out_by_day_keeps_a_days_drives_together(accept):
    for day in (1, 1, 1, 2, 2):
        Run.objects.filter(pk=accept().pk).update(started_at=datetime(2026, 5, day, tzinfo=UTC))
    datasets.configure_dataset(dataset=(dataset := Dataset.objects.get()), hold_out="day")
    composition.make_version(dataset, composition.teaching_runs(dataset))
    assert [run.drive.split for run in Run.objects.filter(started_at__day=2)] == ["test", "test"]
