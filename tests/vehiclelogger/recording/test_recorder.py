import errno
import queue

import numpy as np
import pytest

from tests.support.bundles import make_bundle
from tests.support.frames import as_rows
from tests.support.page import camera, served, speedometer
from tests.support.runs import make_run, steering_at, whole_records
from tests.support.waiting import wait_for
from vehiclelogger.calibration import history
from vehiclelogger.driving.store import Lineup, ModelStore
from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.recording import session as sessions
from vehiclelogger.recording import supervisor
from vehiclelogger.recording.car import Car, replayed_car, simulated_car
from vehiclelogger.recording.recorder import Recorder
from vehiclelogger.runs.calibration import Calibration, Intrinsics
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Manifest
from vehiclelogger.runs.messages import Event, Samples
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.segment import SegmentWriter
from vehiclelogger.service import record_to_end
from vehiclelogger.sources.base import Source
from vehiclelogger.units import NS_PER_S


class Scripted(Source):
    """Delivers, or raises, what a test hands it."""

    def __init__(self, name):
        self.name, self.script = name, queue.Queue()
        self.busy = False

    def open(self):
        pass

    def read(self, timeout_s):
        if self.busy:
            self.script.task_done()
        try:
            item, self.busy = self.script.get(timeout=0.01), True
        except queue.Empty:
            self.busy = False
            return []
        if isinstance(item, Exception):
            raise item
        return [item]

    def close(self):
        pass


class Bench:
    """A recorder whose clock and sensors are in the test's hands."""

    def __init__(self, home):
        self.now_ns = 100 * NS_PER_S
        self.sources = {name: Scripted(name) for name in ("speed", "brake")}
        car = Car(list(self.sources.values()), lambda: self.now_ns, Manifest(), {})
        self.recorder = Recorder(car, home)
        self.recorder.start_sources()

    def send(self, name, value):
        self.now_ns += NS_PER_S
        now = np.array([self.now_ns])
        self.sources[name].script.put(
            value if isinstance(value, Exception) else Samples(name, name, now, now, np.array([value]))
        )
        self.sources[name].script.join()
        self.recorder.tend()

    def finish(self):
        return Run.open(self.recorder.spool.folder_for(self.recorder.stop_run().id))


@pytest.fixture
def home(tmp_path):
    return CarHome(tmp_path / "car")


@pytest.fixture
def bench(home, monkeypatch):
    monkeypatch.setattr(supervisor, "_RETRY_S", 0.01)
    bench = Bench(home)
    yield bench
    bench.recorder.close()


def fail(*_, **__):
    raise OSError(errno.EIO, "Input/output error")


def record(car, home):
    return Run.open(home.spool / str(record_to_end(car, home, on_progress=lambda _: None).id))


def install(home, version=3, **bundle):
    store = ModelStore(home)
    model = store.slot(version, "ab")
    make_bundle(model.path, **bundle)
    assert store.switch_to(Lineup(model))
    return model


def test_only_what_comes_between_start_and_stop_is_recorded(bench):
    bench.send("speed", 1.0)
    bench.recorder.start_run(driver="Driver one")
    bench.send("speed", 2.0)
    with pytest.raises(FleetloopError, match="already"):
        bench.recorder.start_run()
    run = bench.finish()
    bench.send("speed", 3.0)
    assert (run.manifest.driver, run.manifest.state, run.signal("speed").values.tolist()) == (
        "Driver one",
        "closed",
        [2.0],
    )


def test_a_failing_source_is_shown_reopened_and_its_gap_recorded_while_others_go_on(bench):
    bench.recorder.start_run()
    bench.send("brake", 0.1)
    bench.send("brake", OSError("cannot open rtsp://admin:secret@127.0.0.1/live"))
    assert bench.recorder.supervisors[1].problem == "cannot open rtsp://127.0.0.1/live"
    bench.send("speed", 5.0)
    bench.send("brake", 0.2)
    run = bench.finish()
    assert (run.signal("brake").values.tolist(), run.signal("speed").values.tolist()) == ([0.1, 0.2], [5.0])
    assert [event.text for event in run.events()] == [
        "brake is down: cannot open rtsp://127.0.0.1/live",
        "brake is back after 3.0 s",
    ]


def test_failing_storage_is_shown_and_recording_goes_on_when_it_returns(bench, monkeypatch):
    session = bench.recorder.start_run()
    bench.send("speed", 1.0)
    bench.send("speed", 2.0)
    wait_for(lambda: any(whole_records(path) for path in session.folder.rglob("*.mcap")))
    with monkeypatch.context() as patch:
        patch.setattr(SegmentWriter, "end_chunk", fail)
        bench.send("speed", 3.0)
        assert wait_for(bench.recorder.problems) == ["Nothing is being saved: Input/output error."]
    bench.send("speed", 4.0)
    wait_for(lambda: not bench.recorder.problems())
    run = bench.finish()
    assert run.signal("speed").values[[0, -1]].tolist() == [1.0, 4.0]
    assert "Input/output error" in run.events()[0].text


def test_a_long_failure_of_the_storage_is_one_gap_and_loses_no_event(bench, monkeypatch):
    session = bench.recorder.start_run()

    def send(value):
        bench.send("speed", value)
        session.seal_withheld()  # It returns once the lane has worked off its queue.

    with monkeypatch.context() as patch:
        patch.setattr(SegmentWriter, "end_chunk", fail)
        send(1.0)
        for value in (2.0, 3.0, 4.0):
            send(value)
            assert bench.recorder.problems() == ["Nothing is being saved: Input/output error."]
        session.put(Event(bench.now_ns, "gap", "camera is down"), private=False)
    send(5.0)
    assert {event.text for event in bench.finish().events()} == {
        "camera is down",
        "signals could not be written for 4.0 s: Input/output error",
    }


def test_storage_that_fails_at_the_start_is_named_and_leaves_nothing(bench, home, monkeypatch):
    monkeypatch.setattr(RunHeader, "save", fail)
    with pytest.raises(FleetloopError, match="could not be opened: Input/output"):
        bench.recorder.start_run()
    assert list(home.spool.iterdir()) == []


def test_a_very_long_drive_goes_on_in_a_new_run_and_misses_no_sample(tmp_path, monkeypatch):
    numbers = iter(range(10**6))
    with served(tmp_path, speedometer(lambda: float(next(numbers)))) as logger:
        first = logger.recorder.start_run(driver="Driver one")
        wait_for(lambda: any(first.folder.rglob("*.mcap")))
        with monkeypatch.context() as patch:
            patch.setattr(sessions.Session, "is_full", property(lambda session: session is first))
            wait_for(lambda: logger.recorder.session is not first)
        second = logger.recorder.session
        wait_for(lambda: any(second.folder.rglob("*.mcap")))
    runs = [Run.open(session.folder) for session in (first, second)]
    assert {(run.manifest.driver, run.manifest.state) for run in runs} == {("Driver one", "closed")}
    assert first.manifest.drive_id != second.manifest.drive_id
    assert set(np.diff(np.concatenate([run.signal("speed").values for run in runs]))) == {1}


def test_the_next_run_gets_a_new_calibration_without_a_restart(tmp_path):
    with served(tmp_path, camera()) as logger:
        history.keep(logger.home, calibration := Calibration(measured_on="2026-01-01"))
        folder = logger.recorder.start_run().folder
    assert Run.open(folder).calibration == calibration


def test_a_full_disk_ends_the_run_cleanly_and_refuses_the_next(bench, monkeypatch):
    session = bench.recorder.start_run()
    monkeypatch.setattr(bench.recorder.spool, "spare_bytes", lambda: 0)
    bench.send("speed", 1.0)
    assert Run.open(session.folder).manifest.state == "closed"
    assert "disk is full" in bench.recorder.problems()[0]
    with pytest.raises(FleetloopError, match="disk is full"):
        bench.recorder.start_run()


def test_a_car_is_parked_only_with_no_run_and_no_motion(bench, home):
    parked = []
    for action in (lambda: bench.send("speed", 9.0), lambda: bench.send("speed", 0.0), bench.recorder.start_run):
        action()
        parked.append(ModelStore(home).is_parked())
    assert parked == [False, True, False]


def test_a_replay_of_a_simulated_drive_is_the_same_drive(home):
    original = record(simulated_car(seed=1, seconds=3, realtime=False), home)
    replayed = record(replayed_car(original, realtime=False), home)
    assert original.manifest.stream_counts() == replayed.manifest.stream_counts()
    assert original.manifest.stream_counts()["camera/front"] == 60
    assert (replayed.manifest.drive_id, replayed.timing.utc) == (original.manifest.drive_id, original.timing.utc)
    assert (replayed.manifest.simulated, replayed.calibration) == (True, original.calibration)
    assert as_rows(next(replayed.can())) == as_rows(next(original.can()))
    assert list(replayed.encoded_pictures()) == list(original.encoded_pictures())
    assert np.array_equal(replayed.signal("steering"), original.signal("steering"))


def test_a_cameras_calibrated_delay_is_taken_off_once(home, tmp_path):
    run = make_run(tmp_path / "drive")
    lens = Intrinsics(width=96, height=64, fx=50, fy=50, cx=48, cy=32)
    calibration = Calibration(measured_on="2026-01-01", cameras={"front": {"intrinsics": lens, "delay_s": 0.04}})
    calibrated = Run(run.header.model_copy(update={"calibration": calibration}), run.locate)
    for each in (calibrated, record(replayed_car(calibrated, realtime=False), home)):
        assert (next(each.pictures()).time_ns, each.signal("speed").time_ns[0]) == (-40_000_000, 0)


def test_the_installed_model_runs_in_shadow_mode(home, tmp_path):
    install(home)
    run = record(replayed_car(make_run(tmp_path / "drive"), realtime=False), home)
    shadow = run.signal("shadow/steering")
    assert (run.manifest.model_version, len(shadow.values)) == (3, 30)
    assert shadow.values == pytest.approx(steering_at(shadow.time_ns / NS_PER_S), abs=0.03)


def test_a_model_that_fails_costs_no_frame(home, tmp_path):
    install(home, size=(200, 50))
    run = record(replayed_car(make_run(tmp_path / "drive"), realtime=False), home)
    assert run.manifest.stream_counts()["camera/front"] == 30
    assert run.events()[0].text.startswith("Model 3 stopped")


def test_a_damaged_model_does_not_keep_a_run_from_starting(home, tmp_path):
    install(home).path.write_bytes(b"damaged")
    run = record(replayed_car(make_run(tmp_path / "drive"), realtime=False), home)
    assert (run.manifest.model_version, run.manifest.stream_counts()["camera/front"]) == (None, 30)
