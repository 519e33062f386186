import math
import random
import struct
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.recordings import jpeg, shades, write_video
from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers.formats import table
from vehiclelogger.importers.source import Source

TIMES_NS = [0, 50_000_000, 100_000_000]
DEGREES = [-1.5, 0.25, 10]
UTC_NS = 1_700_000_000 * 10**9  # 2023-11-14 22:13:20


def rows(times, header="time,steering_deg", separator=","):
    return header + "\n" + "".join(f"{time}{separator}{angle}\n" for time, angle in zip(times, DEGREES, strict=True))


def assert_steering(run):
    series = run.signal("steering")
    assert series.time_ns.tolist() == TIMES_NS
    np.testing.assert_allclose(np.degrees(series.values), DEGREES)


@pytest.mark.parametrize(
    "text",
    [
        "time_s,steering_deg\n0,-1.5\n0.05,0.25\n0.1,10",
        "\ufeffTime (ms);Steering (deg)\r\n0;-1,5\r\n50;0,25\r\n100;10\r\n",
        'sep=;\nDrive, steering test\n\n"TIME [s]";"Steering Angle [°]"\n;\n0,00;"-1,5"\n\n0,05;0,25\n0,10;10\n;\n',
        "steeringAngleDeg\ttimeUs\n\u22121.5\t0\n+0.25\t50000\n1e1\t100000\n",
        'time, steering, note\ns, deg,\n-0.05, -1.5\n0, .25, ,\n0.05, 10., "two\nlines"\n',
        'time_us,steering_deg\n"1,000,000",-1.5\n"1,050,000",0.25\n"1,100,000",10\n',
        "time,steering\r0 ms,(1.5)°\r50 ms,0.25°\r100 ms,10°\r",
        "time_s,steering_deg\n0.1,10\n0.05,0.25\n0,-1.5\n",
        rows(["23:59:59.95", "00:00:00.00", "00:00:00.05"]),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(write, load, text):
    assert_steering(load(write("log.csv", text)).run)


@pytest.mark.parametrize(
    "times",
    [
        *([UTC_NS // scale + step // scale for step in TIMES_NS] for scale in (1, 10**3, 10**6)),
        [f"1700000000.{step:09}" for step in TIMES_NS],
        *(
            [form.format(f"{step // 10**6:03}") for step in TIMES_NS]
            for form in (
                "2023-11-14T22:13:20.{}Z",
                "2023-11-15 07:13:20.{}+09:00",
                "2023-11-14 22:13:20.{}",
                "14.11.2023 22:13:20.{}",
                "11/14/2023 10:13:20.{} PM",
                "14 Nov 2023 22:13:20.{}",
            )
        ),
    ],
)
def test_dates_and_epoch_times_give_utc(write, load, times):
    run = load(write("log.csv", rows(times))).run
    assert_steering(run)
    assert run.timing.utc.start_ns == UTC_NS


@pytest.mark.parametrize(
    ("text", "message", "options"),
    [
        (rows([0, 0.05, 0.1], "time,steering"), "line 4: '10'.*--unit steering=", {"unit": {"steering": "deg"}}),
        (rows([0, 50, 100]), "line 3: '50'.*--unit time=", {"unit": {"time": "ms"}}),
        (rows([0, 0.05, 0.1], "time (min),steering_deg"), "--unit time=", {"unit": {"time": "s"}}),
        (rows(["1.7E+18"] * 3), r"line 3: '1.7E\+18'.*rounded.*--fps", {"fps": 20}),
        (rows([0, 0.05, 0.1], "zeit,steering_deg"), "--column time=", {"column": {"time": "Zeit"}}),
        (
            rows([f"01/02/2024 10:00:00.{step}" for step in ("00", "05", "10")]),
            "line 2: '01/02/2024.*--time-format",
            {"time_format": "%d/%m/%Y %H:%M:%S.%f", "timezone": ZoneInfo("Europe/London")},
        ),
        (
            'time_ms,steering_deg\n0,"-1,500"\n50,25e-2\n100,10\n',
            "line 2: '-1,500'.*--decimal",
            {"decimal": ","},
        ),
    ],
)
def test_what_is_ambiguous_stops_with_the_option_that_settles_it(write, load, text, message, options):
    log = write("log.csv", text)
    with pytest.raises(FleetloopError, match=message):
        load(log)
    assert_steering(load(log, **options).run)


def test_other_columns_become_si_signals_fixes_and_extra_streams(write, load):
    text = "t_s,speed_kmh,Throttle (%),brake,lat,lon,Yaw rate,driver\n0,36,50,0,48,11,0.1,Jo\n1,oops,,1,0,0,0.2,Jo\n"
    report = load(write("log.csv", text))
    values = {name: report.run.signal(name).values.tolist() for name in ("speed", "throttle", "brake", "yaw_rate")}
    assert values == {"speed": [10], "throttle": [0.5], "brake": [0, 1], "yaw_rate": [0.1, 0.2]}
    assert [(fix.latitude_deg, fix.longitude_deg) for fix in report.run.gps()] == [(48, 11)]
    assert {skipped.reason: skipped.items for skipped in report.skipped} == {
        "speed not a number": ["line 3"],
        "no valid position": ["line 3"],
        "column of text": ["driver"],
    }


def test_normalised_steering_is_marked_and_can_be_inverted(write, load):
    run = load(write("log.csv", "t_s,steering_norm\n0,0.5\n"), invert_steering=True).run
    assert run.manifest.vehicle.steering_unit == "normalised"
    assert run.signal("steering").values.tolist() == [-0.5]


def test_a_video_takes_its_rows_times_and_a_bad_row_costs_only_its_own_frame(write, load):
    log = write("log.csv", "time_s,steering_rad\n0,0\n0.05,1,2,3\n0.11,0\n0.15,0\n")
    report = load(write_video(log.with_name("dash.mp4"), [20, 60, 100, 140]), log)
    assert shades(report.run, "front") == [20, 100, 140]
    assert [picture.time_ns for picture in report.run.pictures()] == [0, 110_000_000, 150_000_000]
    assert report.skipped[0].items == ["line 3"]


def test_rows_without_times_take_those_of_their_frames(write, load):
    log = write("log.csv", rows([0, 1, 2], "frame,steering_deg"))
    assert_steering(load(write_video(log.with_name("dash.mp4"), [20, 60, 100]), log).run)


def test_a_video_that_was_filmed_sideways_is_stood_upright(tmp_path, load):
    content = bytearray(write_video(path := tmp_path / "phone.mp4", [100]).read_bytes())
    matrix = content.index(b"tkhd") + 44
    content[matrix : matrix + 20] = struct.pack(">5i", 0, 1 << 16, 0, -(1 << 16), 0)
    path.write_bytes(content)
    camera = load(path).run.manifest.cameras["phone"]
    assert (camera.width, camera.height) == (16, 32)


def test_rows_that_do_not_match_the_video_need_its_start(write, load):
    log = write("log.csv", rows([0, 0.05, 0.1]))
    write_video(log.with_name("dash.mp4"), [20, 60], fps=10)
    with pytest.raises(FleetloopError, match=r"3 rows .* 2 frames.*--video-start"):
        load(log.parent)
    run = load(log.parent, video_start_s=0.02).run
    assert [picture.time_ns for picture in run.pictures()] == [20_000_000, 120_000_000]


def test_bad_images_are_counted_and_named_and_the_rest_imports(write, load):
    whole = jpeg(np.random.default_rng(0).integers(0, 255, (16, 32, 3)))
    images = [jpeg(20, (16, 16)), jpeg(40), b"", whole[: len(whole) - 200], jpeg(100), None, jpeg(140), jpeg(160)]
    for index, content in enumerate(images):
        if content is not None:
            write(f"frames/{index}.jpg", content)
    write("frames/._1.jpg", b"\0\5\x16\7")
    log = write("log.csv", "time_s,File Name\n" + "".join(rf"{i},C:\drive\frames\{i}.jpg" + "\n" for i in range(8)))
    report = load(log.parent)
    assert shades(report.run) == [40, 100, 140, 160]
    assert {skipped.reason: skipped.items for skipped in report.skipped} == {
        "image missing": ["5.jpg"],
        "image not 32x16 like the rest": ["0.jpg"],
        "image empty or damaged": ["2.jpg", "3.jpg"],
    }


def test_images_that_no_column_names_go_in_natural_order(write, load):
    for number, level in ((1, 20), (2, 60), (10, 100)):
        write(f"{number}.jpg", jpeg(level))
    assert shades(load(write("log.csv", rows([0, 0.05, 0.1])).parent).run) == [20, 60, 100]


def test_a_table_cannot_reach_images_outside_its_folder(write, load):
    private = write("private.jpg", jpeg(200))
    report = load(write("drive/log.csv", f"t_s,speed_mps,image\n0,1,../private.jpg\n1,1,{private}\n"))
    assert not report.run.manifest.cameras
    assert report.skipped[0].count == 2


def test_the_road_drive_gives_its_logs_times_and_angles_exactly(data):
    source = Source(data / "road-drive/validation/log.csv")
    (series,) = table.read(source).streams[0]
    cells = [line.split(",") for line in source.path.read_text().splitlines()[1:]]
    assert series.time_ns.tolist() == [int(time) for time, _ in cells]
    assert series.values.tolist() == [float(angle) for _, angle in cells]


@given(st.lists(st.floats(-1e3, 1e3), min_size=1, max_size=8), st.sampled_from([",.", ";,", "\t.", ";."]))
def test_any_angle_is_read_exactly(tmp_path_factory, angles, marks):
    lines = [f"{index}{marks[0]}{repr(angle).replace('.', marks[1])}" for index, angle in enumerate(angles)]
    (path := tmp_path_factory.getbasetemp() / "exact.csv").write_text("\n".join([f"t_s{marks[0]}steering_rad", *lines]))
    (series,) = table.read(Source(path)).streams[0]
    assert series.values.tolist() == angles


@pytest.mark.parametrize("time", ["{}.5", "17000000{:02}123456789", "2024-01-01T00:00:{:02}Z", "10:00:{:02}.5"])
def test_damaged_rows_are_skipped_or_explained(tmp_path, time):
    chance, path = random.Random(2), tmp_path / "log.csv"
    whole = ("time,steering_rad\n" + "".join(f"{time.format(i)},{math.sin(i)}\n" for i in range(40))).encode()
    imported = 0
    for _ in range(60):
        content = bytearray(whole)
        for place in chance.sample(range(20, len(content) - 9), 3):
            content[place : place + 2] = chance.choice(
                [chance.randbytes(2), b",", b"\n", b"9" * 40, b"e999", b'"', b":"]
            )
        path.write_bytes(content)
        try:
            (series,) = table.read(Source(path)).streams[0]
        except FleetloopError:
            continue
        imported += len(series) >= 32
    assert imported >= 55
