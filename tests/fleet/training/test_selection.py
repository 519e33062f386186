from datetime import UTC, date, datetime, time, timedelta

import pytest
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.runs.models import Drive, Run
from fleet.training import composition, datasets, jobs, services, tasks, triggers
from fleet.training.models import Dataset, Job
from fleet.training.selection import Selection, selected_runs
from fleet.vehicles.models import Group, Vehicle
from pipelines.datasets.splits import remainder
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.manifest import Capture
from vehiclelogger.units import NS_PER_S


def mark(run, kind, text="", start_s=None, end_s=None):
    span = {} if start_s is None else {"start_ns": start_s * NS_PER_S, "end_ns": end_s * NS_PER_S}
    run.annotations.create(kind=kind, text=text, **span)


def named(run, name="chosen", **criteria):
    dataset = datasets.create_dataset(name=name, rig=run.rig, by=None)
    datasets.configure_dataset(dataset=dataset, selection=Selection(**criteria))
    return dataset


def listed(dataset):
    version = composition.make_version(dataset, composition.teaching_runs(dataset))
    return {run.header.manifest.id: run for run in version.runs}


def seconds(parts):
    return [(part.start_ns // NS_PER_S, part.end_ns // NS_PER_S) for part in parts]


@pytest.fixture
def held_out(accept):
    """Runs that fill validation and test, whatever tag a selection asks for."""
    for split in ("validation", "test"):
        mark(accept(split=split), "tag", "night")


def test_a_selection_narrows_by_vehicle_group_and_day_and_never_takes_simulated_runs(accept):
    group = Group.objects.create(name="north")
    cars = [Vehicle.objects.create(name=name, group=group if name == "a" else None) for name in "abc"]
    a, b, c = (accept(car=car) for car in cars)
    imported, _ = accept(), accept(simulated=True)
    for run, day, hour in ((a, 1, 0), (b, 2, 23), (c, 3, 0)):
        Run.objects.filter(pk=run.pk).update(started_at=datetime(2026, 5, day, hour, tzinfo=UTC))

    assert set(selected_runs(named(a, "All of it"))) == {a, b, c, imported}
    assert set(selected_runs(named(a, "cars", vehicles=[cars[1].pk], groups=[group.pk]))) == {a, b}
    assert set(selected_runs(named(a, "days", since=date(2026, 5, 1), until=date(2026, 5, 2)))) == {a, b}
    north = named(a, "north", groups=[group.pk])
    assert (north.run_count, north.driving_ns, Dataset.objects.filter(name="all-of-it").count()) == (1, 60e9, 1)
    group.delete()
    assert not selected_runs(north)


def test_an_exclusion_on_any_copy_or_clip_is_cut_out_of_the_drive(accept, add_run, held_out):
    run = accept(2, split="train")
    mark(add_run(1, drive_id=run.drive_id), "exclusion", "Sun", 10, 20)
    mark(run, "exclusion", "", 15, 30)
    mark(run, "note", "Lovely", 40, 50)
    mark(add_run(0.5, start_s=60, drive_id=run.drive_id, capture=Capture(rule="r", source=run.pk)), "exclusion")
    mark(gone := accept(), "exclusion")
    runs = listed(datasets.dataset_for(run=run))
    assert seconds(runs[run.pk].stretches) == [(0, 10), (30, 60), (90, 120)]
    assert gone.pk not in runs
    assert Drive.objects.get(pk=gone.drive_id).stretches is None


def test_tags_select_whole_runs_and_ranges_and_reach_the_version(accept, add_run, held_out):
    whole, part, plain, wet = (accept(split="train") for _ in range(4))
    mark(add_run(0.5, drive_id=whole.drive_id), "tag", "night")
    mark(whole, "tag", "rain", 20, 30)
    mark(part, "tag", "night", 10, 40)
    mark(wet, "tag", "night"), mark(wet, "tag", "rain")

    dataset = named(whole, with_tags=[" Night "], without_tags=["RAIN"])
    runs = listed(dataset)
    assert not {plain, wet} & set(selected_runs(dataset))
    assert [seconds(runs[run.pk].stretches) for run in (whole, part)] == [[(0, 20), (30, 60)], [(10, 40)]]
    runs = listed(datasets.dataset_for(run=whole))
    assert (runs[whole.pk].tags, seconds(runs[whole.pk].tagged)) == (("night",), [(20, 30)])
    assert (runs[part.pk].tags, runs[part.pk].tagged[0].tag) == ((), "night")


def test_a_split_that_exclusions_have_emptied_is_filled_by_the_next_drive(accept, held_out):
    dataset = datasets.dataset_for(run=accept(10))
    listed(dataset)
    mark(Run.objects.get(drive__pinned_split="test"), "exclusion", "", 0, 59)
    mark(Run.objects.get(drive__pinned_split="test"), "exclusion", "", 59, 60)
    with pytest.raises(FleetloopError, match="No driving is left for test"):
        listed(dataset)
    later = accept()
    assert listed(dataset)[later.pk].stretches[0].split == "test"


spans = st.tuples(st.integers(0, 30), st.integers(1, 10)).map(lambda pair: (pair[0], sum(pair)))


@settings(derandomize=True, database=None)
@given(spans, st.lists(spans, max_size=5))
def test_cuts_leave_exactly_the_rest(span, cuts):
    left = [moment for part in remainder(span, cuts) for moment in range(*part)]
    assert left == [moment for moment in range(*span) if not any(moment in range(*cut) for cut in cuts)]


def test_each_dataset_of_a_rig_has_its_own_trigger_and_its_own_new_driving(accept, dataset):
    quick, manual = named(dataset, "quick"), named(dataset, "manual")
    datasets.configure_dataset(dataset=quick, trigger="minutes", trigger_minutes=5, overrides=["recipe=pilotnet"])
    accept(4)
    job = jobs.claim(Job.objects.get().pk)
    assert (job.dataset, job.dataset.recipe, job.run_count) == (quick, "pilotnet", 2)
    accept(60)
    assert {each.dataset for each in Job.objects.all()} == {quick, dataset}
    assert [composition.new_ns(each) / 60e9 for each in (quick, manual)] == [60, 66]


def test_a_schedule_trains_once_when_its_time_comes_and_only_on_new_driving(accept, dataset):
    def time_passes():
        past = timezone.now() - timedelta(minutes=5)
        Dataset.objects.update(scheduled_at=past, counted_at=past)
        tasks.tend_jobs()
        return Job.objects.filter(trigger="schedule").count()

    datasets.configure_dataset(dataset=dataset, trigger="schedule", schedule_days=[2], schedule_time=time(3, 30))
    accept(60)
    assert (dataset.scheduled_at.weekday(), dataset.scheduled_at.time(), Job.objects.count()) == (2, time(3, 30), 0)
    assert time_passes() == 1
    jobs.finish(jobs.claim(Job.objects.get().pk))
    assert time_passes() == 1
    assert Dataset.objects.get().scheduled_at > timezone.now()
    accept(1)
    assert time_passes() == 2


def test_a_large_dataset_is_counted_by_the_timer_and_not_while_a_reviewer_waits(accept, dataset, monkeypatch):
    monkeypatch.setattr(jobs, "LARGE_DATASET_RUNS", 0)
    accept(30)
    assert (Dataset.objects.get().run_count, Job.objects.count()) == (1, 0)
    tasks.tend_jobs()
    assert (Dataset.objects.get().run_count, Job.objects.count()) == (2, 1)


def test_a_schedules_next_time_is_never_the_one_that_has_just_come():
    monday = datetime(2026, 5, 4, 2, tzinfo=UTC)
    assert triggers.next_time([0], time(2), monday) == monday + timedelta(days=7)
    assert triggers.next_time([], time(3), monday) == monday + timedelta(hours=1)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"selection": Selection(with_tags=["a"], without_tags=["A"])}, "both required and left out"),
        ({"selection": Selection(since=date(2026, 2, 1), until=date(2026, 1, 1))}, "first day is after"),
        ({"selection": Selection(groups=[999])}, "group of the selection does not exist"),
        ({"overrides": ["recipe=/tmp/mine.py"]}, "no recipe"),
        ({"overrides": ["train.weights=/tmp/mine.safetensors"]}, "only on the command line"),
    ],
)
def test_a_bad_setting_is_refused_and_changes_nothing(dataset, reviewer, settings, cause):
    with pytest.raises(FleetloopError, match=cause):
        datasets.configure_dataset(dataset=dataset, by=reviewer, hold_out="day", **settings)
    assert Dataset.objects.get().hold_out == "run"


def test_only_a_named_dataset_that_was_never_used_can_be_deleted(dataset):
    unused, used = named(dataset, "unused"), named(dataset, "used")
    services.start_training(dataset=used, by=None)
    with pytest.raises(FleetloopError, match="already a dataset called used"):
        named(dataset, "Used")
    datasets.delete_dataset(dataset=unused, by=None)
    for kept in (dataset, used):
        with pytest.raises(FleetloopError, match="only on request"):
            datasets.delete_dataset(dataset=kept, by=None)
    assert Dataset.objects.count() == 2
