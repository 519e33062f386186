"""What clips and takeovers teach."""

import numpy as np

from pipelines.datasets.files import FromFolders
from pipelines.local import local_dataset
from pipelines.params import Params
from pipelines.prepare import prepare
from pipelines.recipes import load_recipe
from pipelines.training import loop
from tests.support.captures import FPS, cut_clips
from tests.support.datasets import TINY, quiet


def prepared(*runs, overrides=()):
    params = Params.load([*TINY, f"prepare.rate_hz={FPS}", *overrides])
    return prepare(local_dataset(runs, []), load_recipe("pilotnet"), params.prepare, FromFolders(runs), quiet), params


def seconds_taught(samples):
    """These drives steer by a thousandth of the time."""
    return np.round(samples.labels[samples.labelled, 0] * 1000, 1)


def test_a_takeovers_clip_teaches_the_drivers_correction_and_not_the_models_steering(tmp_path):
    streams = {"steering": lambda time_s: time_s / 1000, "control__engaged": lambda time_s: time_s < 20}
    _, clip = cut_clips(tmp_path, 20, **streams)
    samples = prepared(clip)[0].train
    assert len(samples.starts) == 4 * FPS
    assert seconds_taught(samples).tolist() == np.arange(20, 21.9, 0.2, np.float32).round(1).tolist()


def test_a_clip_beside_its_source_teaches_nothing_twice_and_is_drawn_more_often(tmp_path, monkeypatch):
    source, clip = cut_clips(tmp_path, 13, steering=lambda time_s: time_s / 1000)
    both, params = prepared(source, clip, overrides=["train.balance=0", "train.epochs=10", "train.clip_weight=3"])
    assert len(both.train) == len(prepared(source)[0].train)

    drawn, draw = [], loop.draw_clips
    monkeypatch.setattr(loop, "draw_clips", lambda *arguments: drawn.append(draw(*arguments)) or drawn[-1])
    loop.fit(both, params.train, tmp_path / "checkpoint", quiet)
    seconds = np.concatenate([clips.labels.ravel() for clips in drawn]) * 1000
    inside, before = (((start <= seconds) & (seconds < start + 3)).sum() for start in (11.5, 3.5))
    assert 2.6 < inside / before < 3.4
