from types import SimpleNamespace

import numpy as np
import pytest
from django.core.management import call_command

from fleet.similar.duplicates import groups_of, repeats
from fleet.training import composition, versions
from fleet.training.datasets import configure_dataset
from fleet.training.forms import DatasetForm
from fleet.training.models import Dataset
from pipelines.datasets.version import DATASET_FILE
from pipelines.params import Params
from tests.support.people import Api
from tests.support.similar import embed, scenes
from vehiclelogger.runs.manifest import Capture
from vehiclelogger.units import NS_PER_S


def version_of(dataset):
    return composition.make_version(dataset, composition.teaching_runs(dataset))


def held_s(version):
    return {
        run.header.manifest.id: [
            (round(each.start_ns / NS_PER_S), round(each.end_ns / NS_PER_S)) for each in run.stretches
        ]
        for run in version.runs
    }


@pytest.fixture
def dataset(accept):
    """Its validation and test runs show the first minute of `scenes(0)`."""
    for split in ("test", "validation"):
        embed(accept(1, split=split), scenes(0))
    configure_dataset(dataset=(dataset := Dataset.objects.get()), thin_above=0.97, trigger="manual")
    return dataset


def test_repeats_leave_training_and_nothing_else_does(dataset, accept):
    first, second, unanalysed = (accept(2, split="train") for _ in range(3))
    accept(10 / 60, start_s=60, drive_id=second.drive_id, capture=Capture(rule="takeover", source=second.pk))
    repeated = scenes(1, 120)
    repeated[10:12], repeated[40:90] = scenes(0)[:2], scenes(0, 120)[20:70]
    embed(second, repeated)
    embed(first, scenes(0, 120))
    for split in ("test", "validation"):
        embed(accept(1, split=split), scenes(0))

    version = version_of(dataset)
    held = held_s(version)
    assert held.pop(second.pk) == [(0, 40), (60, 70), (90, 120)]
    assert (held.pop(first.pk), held.pop(unanalysed.pk)) == ([(0, 120)], [(0, 120)])
    assert list(held.values()) == [[(0, 60)]] * 4
    assert version.thinning.left_out_ns == 40 * NS_PER_S
    assert version.thinning.unanalysed_ns == 120 * NS_PER_S
    assert version_of(dataset) == version

    configure_dataset(dataset=dataset, thin_above=1)
    assert (version_of(dataset).thinning, held_s(version_of(dataset))[second.pk]) == (None, [(0, 120)])


def test_a_run_that_only_repeats_goes_but_a_clip_of_the_same_stays(dataset, accept, add_run):
    first, second, source = accept(2, split="train"), accept(2, split="train"), add_run(1)
    clip = accept(1, split="train", drive_id=source.drive_id, capture=Capture(rule="takeover", source=source.pk))
    for run in (first, second, clip):
        embed(run, scenes(5, run.duration_ns // NS_PER_S))
    held = held_s(version_of(dataset))
    assert (second.pk in held, held[first.pk], held[clip.pk]) == (False, [(0, 120)], [(0, 60)])


def test_driving_that_is_excluded_stands_in_for_nothing(dataset, accept):
    first, second = accept(1, split="train"), accept(1, split="train")
    first.annotations.create(kind="exclusion", start_ns=0, end_ns=30 * NS_PER_S)
    for run in (first, second):
        embed(run, scenes(5))
    assert held_s(version_of(dataset))[second.pk] == [(0, 30)]


def test_the_version_records_and_shows_what_was_left_out(dataset, accept, reviewer, client, tmp_path):
    for _ in range(4):
        embed(accept(1, split="train"), scenes(5))
    accept(1, split="train")
    (tmp_path / DATASET_FILE).write_text((version := version_of(dataset)).model_dump_json())
    row = versions.record(dataset, SimpleNamespace(folder=tmp_path), "c" * 40, version, Params.load())
    expected = {"above": 0.97, "left_out_ns": 180 * NS_PER_S, "unanalysed_ns": 60 * NS_PER_S}
    assert Api(reviewer)("GET", f"versions/{row.pk}").json()["thinning"] == expected
    client.force_login(reviewer)
    for page in (row, dataset):
        text = client.get(page.get_absolute_url()).text
        assert "left out 3 min of near-duplicates, 60% of the training split. 1 min stayed unchecked" in text


def test_every_door_sets_it_and_refuses_what_is_no_similarity(dataset, reviewer):
    api, path = Api(reviewer), f"datasets/{dataset.pk}"
    assert api("PATCH", path, {"thin_above": 0.9}).json()["thin_above"] == 0.9
    for wrong in (0, 97, float("nan")):
        assert "similarity from 0.5 to 1" in api("PATCH", path, {"thin_above": wrong}).json()["detail"]
    call_command("dataset", "set", "--thin-above", "0.95")
    assert api("PATCH", path, {}).json()["thin_above"] == 0.95
    filled = {"recipe": "steering", "hold_out": "run", "trigger": "manual", "schedule_time": "02:00"}
    for typed, kept in (("0.96", 0.96), ("", 1)):
        assert (form := DatasetForm(filled | {"thin_above": typed}, dataset)).is_valid()
        assert form.save(reviewer).thin_above == kept


def test_a_slow_drift_keeps_a_frame_now_and_then():
    angles = np.arange(1200) * 0.001
    kept = np.flatnonzero(~repeats(np.stack([np.cos(angles), np.sin(angles)], axis=1), np.cos(0.2505)))
    assert kept.tolist() == [0, 251, 502, 753, 1004]


def test_groups_are_bounded_and_keep_twins_together():
    points = np.tile(scenes(0, 300), (2, 1))
    groups = list(groups_of(points, 20))
    assert sorted(np.concatenate(groups)) == list(range(600))
    assert all(len(group) <= 20 and (np.bincount(group % 300) != 1).all() for group in groups)
    assert max(map(len, groups_of(np.ones((50, 4), np.float32), 20))) <= 20
