import json

import numpy as np
import pytest
from mcap.reader import make_reader

from tests.support.frames import as_rows, frames_of
from tests.support.runs import ORIGIN_NS, make_run, steering_at
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import sha256_of
from vehiclelogger.runs.align import values_at
from vehiclelogger.runs.h264 import is_keyframe
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Bus, Manifest, SignalRule, Vehicle
from vehiclelogger.runs.messages import Event, Fix, Record
from vehiclelogger.runs.reader import Run, Series
from vehiclelogger.runs.records import json_schema
from vehiclelogger.runs.timing import ClockMap, Timing
from vehiclelogger.runs.video import to_rgb
from vehiclelogger.runs.writer import RunWriter
from vehiclelogger.units import NS_PER_S

DBC = b'BO_ 1 A: 1 X\n SG_ V : 0|8@1+ (1,0) [0|0] "" X\nBO_ 2 B: 1 X\n SG_ V : 0|8@1+ (1,0) [0|0] "" X\n'


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("run"), seconds=130, fps=4)


def write(folder, *messages, **vehicle):
    header = RunHeader(manifest=Manifest(vehicle=Vehicle(**vehicle)), timing=Timing(origin_ns=0))
    with RunWriter(folder, header, {bus.dbc: DBC for bus in header.manifest.vehicle.buses.values()}) as writer:
        for message in messages:
            writer.write(message)
    return Run.open(folder)


def test_each_minute_is_sealed_with_its_hash_and_range(run):
    assert [file.streams["camera/front"] for file in run.files("camera-front")] == [240, 240, 40]
    for file in run.files():
        assert sha256_of(run.locate(file)) == file.sha256
        assert (
            (file.start_ns - ORIGIN_NS) // (60 * NS_PER_S)
            == (file.end_ns - ORIGIN_NS) // (60 * NS_PER_S)
            == file.segment
        )


def test_signals_come_back_in_run_time(run):
    steering = run.signal("steering")
    assert steering.time_ns.tolist() == [index * NS_PER_S // 4 for index in range(520)]
    assert steering.values == pytest.approx(steering_at(steering.time_ns / NS_PER_S))


def test_video_has_a_keyframe_every_second(run):
    keyframes = [picture.time_ns for picture in run.encoded_pictures() if is_keyframe(picture.data)]
    assert keyframes == [second * NS_PER_S for second in range(130)]


def test_a_seek_gives_the_exact_frame(run):
    time_ns = 121_750_000_000
    (sought,) = run.pictures(start_ns=time_ns, end_ns=time_ns + 1)
    played = next(picture for picture in run.pictures() if picture.time_ns == time_ns)
    assert np.array_equal(to_rgb(sought.frame), to_rgb(played.frame))


def test_the_stock_reader_finds_foxglove_schemas(run):
    schemas = set()
    for file in run.files():
        with run.locate(file).open("rb") as stream:
            schemas |= {
                (channel.topic, schema.name)
                for schema, channel, _ in make_reader(stream, validate_crcs=True).iter_messages()
            }
    assert {("camera/front", "foxglove.CompressedVideo"), ("gps", "foxglove.LocationFix")} <= schemas


def test_a_run_is_valid_while_files_are_pending(run):
    partial = Run(run.header, lambda file: run.locate(file).with_suffix(".mcap" if file.segment == 1 else ".absent"))
    assert partial.signal("steering").time_ns[[0, -1]].tolist() == [60 * NS_PER_S, 119_750_000_000]


def test_revised_timing_moves_a_clock_without_touching_the_segments(run):
    timing = run.timing.model_copy(update={"clocks": {"log": ClockMap(latency_ns=7)}})
    revised = Run(run.header.model_copy(update={"timing": timing}), run.locate)
    assert revised.signal("speed").time_ns[0] == -7
    assert next(revised.pictures()).time_ns == 0


def test_every_kind_of_message_comes_back(tmp_path):
    frames = frames_of((0.1, 1, 7, b"\1"), (59.9, 0, 7, bytes(range(1, 49)), {"is_fd": True}), (60.1, 0, 8, b""))
    fixes = [Fix("gnss", 5, None, 1.0, 2.0), Fix("gnss", 6, 10**18, -1.0, -2.0, 3.0, 4.0, 0.0)]
    event = Event(7, "mark", "ünïcode")
    unknown = Record("lidar", "lidar", 8, -8, json_schema("maker.Scan", {"range": "number"}), b'{"range": 3}')
    run = write(tmp_path, *fixes, event, unknown, frames)
    assert [row for batch in run.can() for row in as_rows(batch)] == as_rows(frames)
    assert (run.gps(), run.events(), run.read_file(run.files()[0], {"lidar"})) == (fixes, [event], [unknown])


def test_a_signal_from_two_messages_holds_each_term_across_chunks(tmp_path):
    frames = frames_of((0, 0, 1, b"\x0a"), (2, 0, 2, b"\1"), (4, 1, 2, b"\7"), (6, 0, 1, b"\x14"))
    buses = {"main": Bus(number=0, dbc="dbc/main.dbc"), "other": Bus(number=1, dbc="dbc/other.dbc")}
    run = write(tmp_path, frames, buses=buses, signals={"speed": SignalRule(bus="main", terms=("A.V", "B.V"))})
    assert run.signal("speed").values.tolist() == [11, 21]
    assert run.signal("other/B.V").values.tolist() == [7]
    with pytest.raises(FleetloopError, match=r"main/B\.V or other/B\.V"):
        run.signal("B.V")


def test_fields_from_a_later_release_survive_and_a_later_format_is_refused(tmp_path):
    write(tmp_path)
    path = tmp_path / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"weather": "rain"}))
    assert Run.open(tmp_path).manifest.model_dump()["weather"] == "rain"
    path.write_text('{"format_version": 2}')
    with pytest.raises(FleetloopError, match="Upgrade"):
        Run.open(tmp_path)


def test_a_manifest_cannot_name_a_file_outside_its_run():
    with pytest.raises(ValueError, match="path"):
        Manifest(files=[{"path": "segments/00000/../../../x.mcap", "sha256": "0" * 64, "size": 1}])


def test_alignment_never_bridges_a_gap():
    series = Series(np.array([0, 100, 1000]), np.array([0.0, 1.0, 5.0]))
    aligned = values_at(series, np.array([-1, 50, 100, 500, 1000, 1001]), max_gap_ns=200)
    assert np.array_equal(aligned, [np.nan, 0.5, 1.0, np.nan, 5.0, np.nan], equal_nan=True)
