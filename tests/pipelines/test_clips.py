"""What clips and takeovers teach."""

import numpy as np

from pipelines.datasets.files import FromFolders
from pipelines.local import local_dataset
from pipelines.params import Params
from pipelines.prepare import prepare
from pipelines.recipes import load_recipe
from pipelines.training import loop
from tests.support.bundles import make_bundle
from tests.support.captures import FPS, cut_clips, give_rules
from tests.support.car import Logger
from tests.support.datasets import TINY, quiet
from vehiclelogger.capture.cutter import Cutter
from vehiclelogger.driving.store import Lineup, ModelStore
from vehiclelogger.recording.spool import Spool
from vehiclelogger.runs.messages import TAKEOVER
from vehiclelogger.units import NS_PER_S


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


def test_a_model_that_drives_badly_sends_home_its_safety_drivers_corrections(tmp_path):
    car = Logger(tmp_path)
    store = ModelStore(car.home)
    model = store.slot(1, "ab", may_drive=True)
    make_bundle(model.path, size=(320, 160), gain=0)
    store.switch_to(Lineup(current=model))
    give_rules(car.home, {"trigger": "takeover", "apart_s": 60})
    car("simulate", "--fast", "--drive", "--seed", 1, "--minutes", 0.4)
    Cutter(car.home, spool := Spool(car.home.spool), spool.make_room).cut()
    (clip,) = (run.reader() for run in spool.runs() if run.header.manifest.capture)

    samples = prepared(clip, overrides=["prepare.rate_hz=10"])[0].train
    taught_ns = np.concatenate([file.time_ns for file in samples.files])[samples.labelled]
    takeover_ns = next(event.time_ns for event in clip.events() if event.kind == TAKEOVER)
    assert (
        clip.header.start_ns < takeover_ns - 2 * NS_PER_S < takeover_ns <= taught_ns[0] < takeover_ns + 0.3 * NS_PER_S
    )
    assert np.abs(samples.labels[samples.labelled]).max() > 0.1
