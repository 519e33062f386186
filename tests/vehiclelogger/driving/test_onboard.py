"""Models in a recording logger."""

import math
import os
import signal
from contextlib import closing
from itertools import count

import can
import numpy as np
import pytest

from tests.support.driving import line_up, stored, with_pedals
from tests.support.page import Sensor, served
from tests.support.waiting import wait_for
from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.driving import runner
from vehiclelogger.driving.process import Duty
from vehiclelogger.driving.store import ModelStore
from vehiclelogger.driving.track_day import standings
from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.recording.car import simulated_car
from vehiclelogger.recording.recorder import Recorder
from vehiclelogger.runs import tracks
from vehiclelogger.runs.align import values_at
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.messages import ENGAGED_STREAM, TAKEOVER, Picture, Samples
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.service import record_to_end
from vehiclelogger.sim.specification import ACTUATION_PATH
from vehiclelogger.units import NS_PER_S

CARS_OWN_IDS = {256, 272, 288}
DRIVEN = {"actuation": ACTUATION_PATH, "arms_itself": True}


@pytest.fixture
def home(tmp_path):
    return CarHome(tmp_path / "car")


def simulated(seconds, **options):
    return simulated_car(seed=0, seconds=seconds, realtime=False, **options)


def record(car, home):
    return Run.open(home.spool / str(record_to_end(car, home, on_progress=lambda _: None).id))


def rms(values):
    return math.sqrt(np.mean(np.square(values)))


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ({"arms_itself": True}, {}),
        ({"actuation": ACTUATION_PATH}, {}),
        (DRIVEN, {"may_drive": False}),
        (DRIVEN, {"gain": math.nan, "expected": [{"steering": 0}]}),
    ],
    ids=["shadow mode", "never armed", "approved for shadow only", "not finite"],
)
def test_a_listener_on_the_bus_hears_nothing_from_us(home, options, model):
    line_up(home, stored(home, 3, **model))
    car = simulated(2, **options)
    with can.Bus(car.profile.can["chassis"].channel, "virtual") as listener:
        run = record(car, home)
        assert {frame.arbitration_id for frame in iter(lambda: listener.recv(0), None)} == CARS_OWN_IDS
    (record_,) = run.manifest.models
    assert (run.manifest.stream_counts().get("shadow/steering", 0) + record_.faults, record_.steered_s) == (40, 0)
    assert (ENGAGED_STREAM in run.manifest.stream_counts()) == ("actuation" in options)


def test_two_models_watch_the_same_frames_and_their_records_agree_with_the_run(home):
    line_up(home, stored(home, 3), stored(home, 4, gain=3))
    run = record(simulated(6), home)
    for prefix, model in zip(("shadow", "beside"), run.manifest.models, strict=True):
        time_ns, angles = run.signal(f"{prefix}/steering")
        assert time_ns.tolist() == [picture.time_ns for picture in run.encoded_pictures()]
        assert model.disagreement_rms == pytest.approx(rms(angles - values_at(run.signal("steering"), time_ns)), 0.03)
        assert (model.watched_s, model.distance_m) == pytest.approx((6, run.signal("speed").values.mean() * 6), 0.02)
        assert model.latency_p99_ms > 0
    assert (run.manifest.model_version, [model.version for model in run.manifest.models]) == (3, [3, 4])


def test_a_model_drives_until_it_strays_is_corrected_and_armed_again_alike_each_time(home):
    straight = stored(home, 3)
    line_up(home, straight, preloaded=(straight,))
    run = record(simulated(12, **DRIVEN), home)
    assert [event.kind for event in run.events()] == ["control", TAKEOVER, "control", "control"]
    assert {offset_ns for _, offset_ns in run.timing.clocks["can/chassis"].knots} == {999 * NS_PER_S}
    engaged, (model,) = run.signal(ENGAGED_STREAM), run.manifest.models
    time_ns, targets = run.signal("control/target")
    assert time_ns.tolist() == engaged.time_ns[engaged.values == 1].tolist()
    assert (model.takeovers, model.steered_s) == (1, pytest.approx(len(time_ns) / 100))
    assert model.tracking_rms == pytest.approx(rms(targets - run.signal("control/actual").values))
    assert model.steered_m == pytest.approx(model.steered_s * 50 / 3.6, rel=0.03)
    assert run.signal("STEERING.COMMANDED").values.sum() == pytest.approx(len(time_ns), abs=3)
    assert all(run.signal(f"control/{term}").values.any() for term in ("proportional", "integral", "derivative"))

    # The model beside it would steer quite otherwise, and changes nothing.
    line_up(home, straight, stored(home, 4, gain=9), preloaded=(straight,))
    again = record(simulated(12, **DRIVEN), home)
    assert np.array_equal(*(CanFrames.join(list(each.can())).data for each in (run, again)))
    beside, driven = standings(ModelStore(home).lineup(), [run.header, again.header])
    assert (beside["steered_m"], beside["may_drive"], driven["runs"], driven["takeovers"]) == (0, False, 2, 2)
    assert driven["tracking_rms_deg"] == pytest.approx(math.degrees(model.tracking_rms))


def test_a_model_is_given_the_speed_and_works_the_pedals_if_it_has_any(home):
    text = ACTUATION_PATH.read_text().replace("cruise_kmh = 50", "").replace('"cruise"', '"model"')
    line_up(home, stored(home, 3))
    home.actuation.write_text(text)
    assert record(simulated(1, actuation=home.actuation, arms_itself=True), home).manifest.models[0].steered_s == 0
    line_up(home, with_pedals(stored(home, 4)))
    run = record(simulated(3, actuation=home.actuation, arms_itself=True), home)
    speed_mps = run.signal("speed").values
    assert speed_mps[-1] > speed_mps[0] + 1
    assert run.signal("throttle").values[-1] == pytest.approx(1 - speed_mps[-1] / 20, abs=0.01)


@pytest.mark.parametrize(
    ("model", "veto"),
    [
        (None, "has no model"),
        ({"may_drive": False}, "shadow mode only"),
        ({"unit": "normalised"}, "radians"),
        ({"rate_hz": 2}, "too seldom"),
    ],
)
def test_a_model_that_is_not_fit_to_drive_cannot_be_armed(home, model, veto):
    line_up(home, model and stored(home, 3, **model))
    car = simulated(1, actuation=ACTUATION_PATH)
    with closing(Recorder(car, home)) as recorder, pytest.raises(FleetloopError, match=veto):
        recorder.start_run().onboard.arm()


def test_the_records_are_on_the_disk_as_soon_as_a_segment_is(home, monkeypatch):
    monkeypatch.setattr(tracks, "SEGMENT_NS", NS_PER_S)
    line_up(home, stored(home, 3))
    with closing(Recorder(simulated(3), home)) as recorder:
        folder = recorder.start_run().folder
        recorder.start_sources()
        wait_for(lambda: any(model.distance_m > 10 for model in RunHeader.load(folder).manifest.models))
        assert RunHeader.load(folder).manifest.state == "open"


def test_a_model_that_keeps_failing_is_started_ever_more_seldom_and_each_fault_is_counted(home):
    line_up(home, stored(home, 3, size=(50, 50)), damaged := stored(home, 4))
    damaged.path.write_bytes(b"damaged")
    run = record(simulated(4), home)
    assert [round(event.time_ns / NS_PER_S) for event in run.events()] == [0, 1, 3]
    assert [model.faults for model in run.manifest.models] == [3, 1]


def test_a_model_that_hangs_or_crashes_costs_the_recording_no_frame(tmp_path, home, monkeypatch):
    line_up(home, stored(home, 3, size=(640, 480)), stored(home, 4, size=(640, 480)))
    # Each is far more than a socket holds, so that a write to a frozen model would block.
    numbers, sent, frame = count(), [], np.zeros((480, 640, 3), np.uint8)

    def picture(now_ns):
        sent.append(next(numbers))
        return Picture("front", "camera", now_ns, sent[-1], from_rgb(frame))

    with served(tmp_path, Sensor("camera/front", picture)) as logger:
        session = logger.recorder.start_run()
        current, beside = session.onboard.seats

        def next_answer():
            since_ns = logger.recorder.car.clock()
            wait_for(lambda: (latest := current.latest) and latest.time_ns > since_ns)
            return current.runner.process.pid

        process_id = next_answer()
        own = os.getpriority(os.PRIO_PROCESS, 0)
        assert [os.getpriority(os.PRIO_PROCESS, seat.runner.process.pid) for seat in (current, beside)] == [
            min(own + 5, 19),
            19,
        ]
        os.kill(beside.runner.process.pid, signal.SIGSTOP)
        os.kill(process_id, signal.SIGSEGV)
        assert "Segmentation fault" in wait_for(logger.recorder.problems)[0]
        process_id = next_answer()
        with monkeypatch.context() as patch:
            patch.setattr(runner, "_ANSWER_S", 1.0)
            next_answer()
            before = len(sent)
            os.kill(current.runner.process.pid, signal.SIGSTOP)
            assert "no answer" in wait_for(logger.recorder.problems)[0]
            assert len(sent) > before + 1
        assert next_answer() != process_id
        last = sent[-2]
    run = Run.open(session.folder)
    stamps = [picture.stamp_ns for picture in run.encoded_pictures()]
    assert stamps == list(range(stamps[0], max(stamps[-1], last) + 1))
    assert run.manifest.models[0].faults >= 2


def test_a_restarted_model_is_told_again_what_came_only_once(monkeypatch):
    questions, faults = [], []

    class FailsOnce:
        def __init__(self, _):
            self.kill = self.close = lambda: None

        def ask(self, question, _):
            if not isinstance(question, Duty):
                questions.append((sorted(question.cameras), [message.stream for message in question.messages]))
                assert len(questions) != 2

    monkeypatch.setattr(runner, "ModelProcess", FailsOnce)
    frame, now = from_rgb(np.zeros((16, 16, 3), np.uint8)), np.array([0])
    with closing(runner.ModelRunner(Duty("predict", None, ""), "front", 0, print, faults.append)) as model:
        model.offer(Samples("speed", "", now, now, np.array([1.0])))
        model.offer(Picture("left", "", 0, 0, frame))
        for time_ns in range(0, 6 * NS_PER_S, 2 * NS_PER_S):
            model.offer(Picture("front", "", time_ns, time_ns, frame))
            model.settle()
    assert (questions, len(faults)) == ([(["front", "left"], ["speed"]), (["front"], []), (["front"], ["speed"])], 1)
