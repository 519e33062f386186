import io
import tarfile
import zipfile

import numpy as np
import pytest

from tests.support.recordings import DBC, PROFILE, shades, write_video
from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers import import_run
from vehiclelogger.runs.manifest import SEGMENT_NS

TABLE = "time_s,speed_mps\n" + "".join(f"{1000 + second},{second}\n" for second in range(150))


def candump(start_s, seconds=2, channel="can0"):
    return "".join(f"({start_s + step / 2:.6f}) {channel} 025#0200\n" for step in range(2 * seconds))


def test_sources_merge_by_time_and_each_item_lies_in_its_own_minute(write, load):
    run = load(write("speed.csv", TABLE), write("bus.log", candump(999.25, 140))).run
    assert (run.manifest.origin, run.manifest.state, run.timing.utc) == ("imported", "closed", None)
    assert next(run.can()).time_ns[0] == 0
    assert run.signal("speed").time_ns[0] == 750_000_000
    for file in run.files():
        for message in run.read_file(file):
            assert set(message.time_ns // SEGMENT_NS) == {file.segment}


def test_importing_again_gives_the_same_drive(write, load):
    log = write("drive/log.csv", "time_s,steering_rad\n0,0\n0.05,1\n")
    video = write_video(log.with_name("front.mp4"), [20, 60])
    folder, files, inverted = (
        report.run.manifest for report in (load(log.parent), load(video, log), load(log.parent, invert_steering=True))
    )
    assert (folder.id, folder.name) == (files.id, "drive")
    assert folder.drive_id == inverted.drive_id
    assert folder.id != inverted.id
    assert load(write("other.csv", TABLE)).run.manifest.drive_id != folder.drive_id


def test_clocks_that_do_not_overlap_are_named_and_can_be_aligned(write, load):
    sources = write("speed.csv", TABLE), write("bus.log", candump(1_700_000_000))
    with pytest.raises(FleetloopError, match=r"speed.csv ends at 1149.000 s and bus.log starts at 2023-11-14.*--align"):
        load(*sources)
    run = load(*sources, align=True, shift_s={"speed.csv": 0.5}).run
    assert run.timing.utc.start_ns == 1_700_000_000 * 10**9
    assert run.signal("speed").time_ns[0] == 500_000_000


def test_the_files_of_a_split_log_join_but_another_kind_after_the_end_does_not(write, load):
    first = write("1.log", candump(10))
    assert load(first, write("2.log", candump(12))).run.manifest.stream_counts() == {"can": 8}
    with pytest.raises(FleetloopError, match="different clocks"):
        load(first, write("speed.csv", TABLE))


def test_a_late_frame_of_fifty_joined_segments_is_the_exact_one(write, load):
    for minute in range(50):
        log = write(f"route/{minute}/log.csv", f"time_s,steering_rad\n{minute * 60},0\n{minute * 60 + 30},0\n")
        write_video(log.with_name("front.mp4"), [100, 200 if minute == 47 else 30])
    run = load(log.parent.parent).run
    late_ns = (47 * 60 + 30) * 10**9
    assert shades(run, start_ns=late_ns, end_ns=late_ns + 1) == [200]
    assert run.manifest.stream_counts()["camera/front"] == 100


def test_a_failed_import_leaves_nothing(write, tmp_path):
    log = write("bus.log", candump(10, 5) + candump(1_700_000_000, 5))
    with pytest.raises(FleetloopError, match="7 days at most"):
        import_run([log], tmp_path / "runs/run")
    assert list((tmp_path / "runs").iterdir()) == []


def test_only_an_empty_folder_is_taken_over(write, tmp_path):
    log, steps = write("bus.log", candump(10)), []
    with pytest.raises(FleetloopError, match="not empty"):
        import_run([log], log.parent)
    (tmp_path / "empty").mkdir()
    import_run([log], tmp_path / "empty", progress=lambda done, total: steps.append((done, total)))
    assert steps[-1] == (log.stat().st_size,) * 2


def test_a_dbc_alone_applies_to_the_logs_buses(write, load):
    run = load(write("bus.log", candump(10, channel="can3")), dbc=write("car.dbc", DBC)).run
    assert run.signal("WHEEL.ANGLE").values.tolist() == [1] * 4


def test_a_profile_reads_its_own_bus_alone_and_says_when_that_is_absent(write, load):
    write("car.dbc", DBC)
    profile = write("car.toml", PROFILE)
    both = load(write("both.log", "(1.0) vcan0 025#0200\n(1.1) vcan1 025#FF7F\n"), profile=profile)
    assert both.run.signal("steering").values.tolist() == [np.radians(1)]
    (note,) = load(write("other.log", candump(10, channel="can1")), profile=profile).notes
    assert "never appear: steering. It reads them from bus 0, and the recording has frames on bus 1" in note


def test_steering_from_two_places_is_never_mixed(write, load):
    angle, share = write("a.csv", "t_s,steering_deg\n1,1\n"), write("b.csv", "t_s,steering_norm\n1,1\n")
    with pytest.raises(FleetloopError, match=r"normalised in b\.csv and an angle in a\.csv"):
        load(angle, share)
    with pytest.raises(FleetloopError, match=r"Both 1\.csv and 2\.csv give speed"):
        load(write("1.csv", TABLE), write("2.csv", TABLE.replace("1000,", "1000.5,")))
    write("car.dbc", DBC)
    run = load(angle, write("bus.log", candump(1)), profile=write("car.toml", PROFILE)).run
    assert run.manifest.stream_counts()["steering"] == 4


@pytest.mark.parametrize(
    ("content", "message"), [(b"", "is empty"), (b"\1\2\3", "no format"), ("t,v".encode("utf-16"), "UTF-16")]
)
def test_a_file_that_is_no_recording_is_refused_with_the_reason(write, load, content, message):
    with pytest.raises(FleetloopError, match=message):
        load(write("thing.dat", content))


def test_an_archive_cannot_write_outside_its_folder(write, load, tmp_path):
    archive = write("drive.tar.gz", b"")
    with tarfile.open(archive, "w:gz") as tar:
        link = tarfile.TarInfo("up")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        tar.addfile(link)
        for name in ("bus.log", "../../../../escaped", str(tmp_path / "escaped"), "up/escaped"):
            member = tarfile.TarInfo(name)
            member.size = len(content := candump(1).encode() if name == "bus.log" else b"?")
            tar.addfile(member, io.BytesIO(content))
    report = load(archive)
    assert report.run.manifest.stream_counts() == {"can": 4}
    assert report.skipped[0].count == 3
    assert not list(tmp_path.rglob("escaped"))


def test_an_archive_that_swells_is_refused(write, load):
    with zipfile.ZipFile(archive := write("drive.zip", b""), "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("bus.log", bytes(65 * 2**20))
    with pytest.raises(FleetloopError, match="200 times its size"):
        load(archive)
