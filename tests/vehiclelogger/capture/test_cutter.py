import math
import shutil

import pytest

from tests.support.captures import give_rules, record, recording
from vehiclelogger.capture import cutter as cutting
from vehiclelogger.capture.progress import Window, merged
from vehiclelogger.capture.rules import MAX_CLIP_S, parse_rules
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import sha256_of
from vehiclelogger.home import CarHome
from vehiclelogger.recording.spool import Receipt, Spool
from vehiclelogger.runs.manifest import ModelRecord, Vehicle
from vehiclelogger.runs.reader import Run
from vehiclelogger.sim import record_drive
from vehiclelogger.units import NS_PER_S

TAKEOVERS = {"trigger": "takeover"}


class Car:
    def __init__(self, folder):
        self.home = CarHome(folder)
        self.spool = Spool(self.home.spool)

    @property
    def cutter(self):
        """A new one each time, as after a restart."""
        return cutting.Cutter(self.home, self.spool, self.spool.make_room)

    def clips(self):
        self.cutter.cut()
        assert not self.cutter.has_work()
        clips = [Run.open(run.folder) for run in self.spool.runs() if run.header.manifest.capture]
        return sorted(clips, key=lambda clip: clip.header.start_ns)

    def spans(self):
        """Each clip's rule, and its first and last picture's second."""
        times = [(clip, [picture.time_ns / NS_PER_S for picture in clip.encoded_pictures()]) for clip in self.clips()]
        return [(clip.manifest.capture.rule, seconds[0], seconds[-1]) for clip, seconds in times]


@pytest.fixture
def car(tmp_path):
    return Car(tmp_path)


def bump(at_s, height, width_s=1.0):
    return lambda time_s: height * max(0, 1 - abs(time_s - at_s) / width_s)


def test_a_clip_is_a_run_with_its_sources_drive_time_and_very_bytes(car):
    give_rules(car.home, TAKEOVERS)
    with recording(car.spool, models=[ModelRecord(version=1, takeovers=1)], driver="Ada") as drive:
        manifest = drive(66, takeovers_s=[59.6], steering=math.sin)
    (clip,) = car.clips()
    source = Run.open(car.spool.folder_for(manifest.id))
    own = clip.manifest
    assert (own.drive_id, own.capture.source, own.driver, own.models) == (manifest.drive_id, manifest.id, "Ada", ())
    start_ns, end_ns = 57 * NS_PER_S, round(61.6 * NS_PER_S)
    assert list(clip.encoded_pictures()) == list(source.encoded_pictures(None, start_ns, end_ns))
    assert len(list(clip.pictures())) == 23
    time_ns, values = clip.signal("steering")
    assert time_ns[0] <= start_ns
    assert values == pytest.approx([math.sin(at_ns / NS_PER_S) for at_ns in time_ns])
    assert [event.kind for event in clip.events()] == ["takeover"]
    assert clip.header.length_ns / NS_PER_S == pytest.approx(4.6)
    assert all(sha256_of(clip.locate(file)) == file.sha256 for file in own.files)


def test_of_disagreements_too_close_together_the_worst_is_taken(car):
    give_rules(car.home, {"trigger": "disagreement", "degrees": 10, "apart_s": 15})
    bumps = [bump(5, 0.4), bump(12, -0.8), bump(30, 0.1), bump(40, 0.4)]
    record(car.spool, 45, shadow__steering=lambda time_s: sum(each(time_s) for each in bumps))
    assert car.spans() == [("disagreement", 10, 13.8), ("disagreement", 38, 41.8)]


@pytest.mark.parametrize(
    "streams",
    [
        {"shadow__steering": 0.5, "speed": 0.2},
        {"shadow__steering": 0.5, "control__engaged": 1},
        {"shadow__steering": bump(3, 0.5, width_s=0.1)},
        {"shadow__steering": math.nan},
        {"steering": 0.5},
    ],
    ids=["parking", "the model steers", "one frame", "no number", "no model"],
)
def test_what_is_no_disagreement(car, streams):
    give_rules(car.home, {"trigger": "disagreement"})
    record(car.spool, 6, **streams)
    assert car.spans() == []


def test_normalised_steering_disagrees_in_per_cent_and_meets_no_condition_on_an_angle(car):
    angle = {"trigger": "condition", "condition": "shadow/steering > 1 deg"}
    give_rules(car.home, angle, {"trigger": "disagreement", "degrees": 10, "apart_s": 60})
    with recording(car.spool, vehicle=Vehicle(steering_unit="normalised")) as drive:
        drive(6, shadow__steering=0.12)
    assert [rule for rule, *_ in car.spans()] == ["disagreement"]


@pytest.mark.parametrize(
    ("condition", "first_s"),
    [("brake > 50 % and speed > 30 km/h", 8), ("acceleration < -0.5 g", 11), ("disagreement > 20 deg", 3)],
)
def test_a_condition_marks_the_moment_when_it_first_holds(car, condition, first_s):
    give_rules(car.home, {"trigger": "condition", "condition": condition, "apart_s": 60})
    slowing = lambda time_s: 14 - 8 * min(max(time_s - 13, 0), 1)  # noqa: E731
    record(car.spool, 20, brake=bump(10, 0.6), speed=slowing, shadow__steering=bump(5, -0.4))
    assert [start_s for _, start_s, _ in car.spans()] == [first_s]


def test_a_condition_reads_the_dbc_and_a_rule_that_does_not_fit_the_car_holds_up_no_other(car, tmp_path, caplog):
    conditions = {"foreign": "GEARBOX.GEAR == 2", "fast": "MOTION.SPEED > 20"}
    give_rules(
        car.home,
        *({"trigger": "condition", "name": name, "condition": c, "apart_s": 9} for name, c in conditions.items()),
    )
    run = record_drive(tmp_path / "drive", seed=1, seconds=3)
    shutil.move(tmp_path / "drive", car.spool.folder_for(run.manifest.id))
    (clip,) = car.clips()
    assert (clip.manifest.capture.rule, clip.calibration) == ("fast", run.calibration)
    time_ns, speeds = clip.signal("MOTION.SPEED")
    assert (time_ns[-1] / NS_PER_S, speeds.min() > 20) == (pytest.approx(2, abs=0.03), True)
    assert "The capture rule foreign passes over" in caplog.text


def test_overlapping_moments_make_one_clip_even_across_files_and_rules(car):
    give_rules(car.home, {"trigger": "condition", "condition": "brake > 0.9"}, TAKEOVERS)
    record(car.spool, 70, takeovers_s=[10, 58, 61], brake=bump(64, 1))
    assert car.spans() == [("takeover", 8, 11.8), ("condition", 56, 65.8)]


def test_merging_stops_at_the_longest_clip_and_loses_nothing():
    windows = [
        Window(start_ns=s * NS_PER_S, end_ns=(s + 10) * NS_PER_S, rules=frozenset("a")) for s in range(0, 300, 5)
    ]
    spans = [(window.start_ns // NS_PER_S, window.end_ns // NS_PER_S) for window in merged(windows)]
    assert spans == [(0, MAX_CLIP_S), (MAX_CLIP_S, 2 * MAX_CLIP_S), (2 * MAX_CLIP_S, 305)]


def test_an_open_run_gives_a_clip_as_soon_as_all_of_it_is_sealed(car):
    give_rules(car.home, TAKEOVERS)
    with recording(car.spool) as drive:
        drive(30, takeovers_s=[10])
        assert car.spans() == []
        drive(62, takeovers_s=[59])
        assert car.spans() == [("takeover", 8, 11.8)]
    assert car.spans() == [("takeover", 8, 11.8), ("takeover", 57, 60.8)]


def test_nothing_comes_from_a_privacy_zone(car):
    give_rules(car.home, TAKEOVERS)
    with recording(car.spool) as drive:
        drive(10, takeovers_s=[4], private=True)
        drive(20, takeovers_s=[11, 19])
        drive(25, private=True)
    assert car.spans() == [("takeover", 10, 12.8), ("takeover", 17, 19.8)]
    for clip in car.clips():
        assert all(10 <= fix.time_ns / NS_PER_S < 20 for fix in clip.gps())
        assert clip.manifest.withheld == ()


def test_the_rate_holds_from_one_run_to_the_next(car):
    give_rules(car.home, TAKEOVERS | {"apart_s": 15})
    record(car.spool, 10, takeovers_s=[5])
    assert len(car.clips()) == 1
    record(car.spool, 14, takeovers_s=[3, 11])
    assert car.spans() == [("takeover", 3, 6.8), ("takeover", 9, 12.8)]


def test_a_rule_stays_within_its_bytes_and_leaves_a_shared_clip_to_another(car, monkeypatch):
    give_rules(car.home, TAKEOVERS)
    record(car.spool, 10, takeovers_s=[5])
    size = sum(file.size for file in car.clips()[0].manifest.files)
    give_rules(car.home, TAKEOVERS | {"mb_per_hour": 2.5 * size / 1e6}, {"trigger": "condition", "condition": "brake"})
    record(car.spool, 45, takeovers_s=[15, 25, 35], brake=bump(35, 1, width_s=0.1))
    assert [(rule, start_s) for rule, start_s, _ in car.spans()] == [
        ("takeover", 3),
        ("takeover", 13),
        ("condition", 33),
    ]
    monkeypatch.setattr("vehiclelogger.capture.progress._HOUR_NS", 5 * NS_PER_S)
    record(car.spool, 10, takeovers_s=[7])
    assert len(car.clips()) == 4


def test_random_clips_are_spread_over_the_driving_and_skip_a_standstill(car):
    give_rules(car.home, {"trigger": "random", "apart_s": 8})
    record(car.spool, 59, speed=lambda time_s: 14 * (time_s < 40))
    starts_s = [start_s for _, start_s, _ in car.spans()]
    assert 3 <= len(starts_s) <= 5
    assert max(starts_s) < 38


@pytest.mark.parametrize("step", range(4))
def test_a_crash_at_any_step_neither_loses_a_clip_nor_doubles_one(car, monkeypatch, step):
    give_rules(car.home, TAKEOVERS)
    record(car.spool, 20, takeovers_s=[5, 15])
    saves, save = iter(range(9)), cutting.save_document

    def save_or_die(*arguments):
        if next(saves) == step:
            raise KeyboardInterrupt
        save(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(cutting, "save_document", save_or_die)
        car.cutter.cut()
    assert car.cutter.has_work()
    assert car.spans() == [("takeover", 3, 6.8), ("takeover", 13, 16.8)]
    assert len(list(car.home.spool.iterdir())) == 3


def test_first_rules_look_only_at_runs_that_have_not_all_gone_home(car):
    record(car.spool, 6, takeovers_s=[3])
    (run,) = car.spool.runs()
    run.save_receipt(Receipt(files={file.path: "confirmed" for file in run.header.manifest.files}))
    kept = record(car.spool, 6, takeovers_s=[3])
    assert not car.cutter.has_work()
    give_rules(car.home, TAKEOVERS)
    assert [clip.manifest.capture.source for clip in car.clips()] == [kept.id]


def test_a_full_disk_delays_a_clip_and_a_damaged_source_costs_only_its_own(car, monkeypatch):
    give_rules(car.home, TAKEOVERS)
    sound, damaged = (record(car.spool, 6, takeovers_s=[3]) for _ in range(2))
    (car.spool.folder_for(damaged.id) / "segments/00000/camera-front.mcap").write_bytes(b"\x89MCAP0\r\n\xff")
    with monkeypatch.context() as patch:
        patch.setattr(car.spool, "spare_bytes", lambda: 0)
        with pytest.raises(FleetloopError, match="disk is full"):
            car.cutter.cut()
    assert [clip.manifest.capture.source for clip in car.clips()] == [sound.id]


@pytest.mark.parametrize("content", [b"{", b'{"format_version": 2}', b'{"rules": [{"name": "a", "trigger": "new"}]}'])
def test_rules_that_the_logger_does_not_understand_are_refused(content):
    with pytest.raises(FleetloopError, match="Upgrade the logger"):
        parse_rules(content)
