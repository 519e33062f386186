"""What clips add to a dataset version."""

from uuid import uuid4

import pytest

from fleet.runs.models import Drive, Run
from fleet.runs.services import review_runs
from fleet.training import composition, datasets
from fleet.training.models import Dataset, Job
from tests.fleet.training.test_trigger import drive_north
from vehiclelogger.runs.manifest import Capture
from vehiclelogger.units import NS_PER_S


@pytest.fixture
def clip(accept):
    def clip(source, start_s, end_s):
        capture = Capture(rule="takeover", source=source.pk)
        return accept((end_s - start_s) / 60, start_s=start_s, drive_id=source.drive_id, capture=capture)

    return clip


def taught(dataset, source):
    """The stretches and the captured spans of each run of the source's drive, in seconds."""

    def seconds(spans):
        return [(span.start_ns // NS_PER_S, span.end_ns // NS_PER_S) for span in spans]

    version = composition.make_version(dataset, composition.teaching_runs(dataset))
    own = (run for run in version.runs if run.header.manifest.drive_id == source.drive_id)
    return {run.header.manifest.id: (seconds(run.stretches), seconds(run.captured)) for run in own}


def test_clips_teach_without_their_source_and_then_only_mark_it(dataset, add_run, clip):
    composition.make_version(dataset, composition.teaching_runs(dataset))
    source = add_run(10)
    first, overlapping, inside = clip(source, 100, 110), clip(source, 108, 120), clip(source, 111, 115)
    found = taught(dataset, source)
    assert {run: stretches for run, (stretches, _) in found.items()} == {
        first.pk: [(100, 110)],
        overlapping.pk: [(110, 120)],
    }
    assert (inside.pk not in found, found[first.pk][1]) == (True, [(100, 110)])
    split = Drive.objects.get(pk=source.drive_id).split

    later = clip(source, 400, 410)
    assert taught(dataset, source)[later.pk] == ([(400, 410)], [(400, 410)])
    review_runs(runs=[source], accept=True, by=None)
    assert taught(dataset, source) == {source.pk: ([(0, 600)], [(100, 110), (110, 120), (400, 410)])}
    assert Drive.objects.get(pk=source.drive_id).split == split


def test_a_clip_keeps_to_the_splits_of_its_drive(accept, clip):
    source = accept(2)
    dataset = Dataset.objects.get()
    (whole,) = composition.make_version(dataset, composition.teaching_runs(dataset)).runs
    *_, validation, test = whole.stretches
    clip(source, validation.end_ns // NS_PER_S - 2, 120)
    Run.objects.filter(pk=source.pk).update(state=Run.State.UPLOADING)
    accept(2)
    version = composition.make_version(dataset, composition.teaching_runs(dataset))
    (listed,) = (run for run in version.runs if run.header.manifest.capture)
    assert [(each.split, each.end_ns) for each in listed.stretches] == [
        ("validation", validation.end_ns),
        ("test", test.end_ns),
    ]
    assert listed.stretches[1].start_ns == test.start_ns


def test_clips_count_towards_the_trigger_by_their_length_and_once(dataset, add_run, clip):
    datasets.configure_dataset(dataset=dataset, trigger_minutes=3)
    kept, accepted = add_run(60), Run.objects.accepted().get()
    clip(kept, 3000, 3030), clip(accepted, 30, 90)
    assert (composition.new_ns(dataset), Job.objects.count()) == (150 * NS_PER_S, 0)
    clip(kept, 3100, 3130)
    assert Job.objects.count() == 1


def test_rejecting_a_run_withdraws_the_clips_that_no_person_accepted(dataset, add_run, clip, reviewer):
    source = add_run(10)
    _, seen = clip(source, 10, 20), clip(source, 50, 60)
    review_runs(runs=[seen], accept=True, by=reviewer)
    review_runs(runs=[source], accept=False, by=reviewer)
    assert list(composition.teaching_runs(dataset).filter(drive=source.drive_id)) == [seen]


def test_held_out_by_area_a_clip_waits_for_the_whole_route_of_its_drive(accept, add_run, clip):
    drive_north(accept(8, streams=["steering", "gps"]), 48)
    datasets.configure_dataset(dataset=(dataset := Dataset.objects.get()), hold_out="area")
    (first,) = composition.make_version(dataset, composition.teaching_runs(dataset)).runs
    held_out = next(stretch for stretch in first.stretches if stretch.split == "test")
    start_s = held_out.start_ns // NS_PER_S + 2

    unheard = Run(id=uuid4(), drive_id=uuid4())
    part = clip(unheard, start_s, start_s + 3)
    assert taught(dataset, unheard) == {}
    drive_north(source := add_run(8, streams=["steering", "gps"], id=unheard.pk, drive_id=unheard.drive_id), 48)
    assert taught(dataset, source) == {}
    Run.objects.filter(pk=source.pk).update(
        header_json=source.header_json | {"manifest": source.header_json["manifest"] | {"state": "closed"}}
    )
    source.files.update(confirmed_at=source.created_at)
    version = composition.make_version(dataset, composition.teaching_runs(dataset))
    assert [run.stretches[0].split for run in version.runs if run.header.manifest.id == part.pk] == ["test"]
