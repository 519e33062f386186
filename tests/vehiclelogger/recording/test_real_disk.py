"""A disk that really fills, or turns read-only."""

import shutil
import subprocess
from contextlib import suppress

import pytest

from tests.support.machine import require
from tests.support.page import camera, served, speedometer
from tests.support.waiting import wait_for
from vehiclelogger.recording.spool import Spool
from vehiclelogger.runs.reader import Run


@pytest.fixture
def disk(tmp_path):
    require("mount", root=True)
    (folder := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder], check=True)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def left_open(disk, tmp_path):
    with served(tmp_path, speedometer(lambda: 1.0)) as logger:
        folder = logger.recorder.start_run().folder
        wait_for(lambda: any(path.stat().st_size > 200 for path in folder.rglob("*.mcap")))
        return shutil.copytree(folder, disk / "spool" / folder.name)


def fill(disk):
    with suppress(OSError):
        (disk / "filler").write_bytes(bytes(2**23))


def test_a_run_left_open_on_a_read_only_disk_opens_as_the_car_will_recover_it(disk, left_open, tmp_path):
    in_place = Run.open(shutil.copytree(left_open, tmp_path / "copy"))
    subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
    run = Run.open(left_open).with_withheld()
    assert (run.manifest, run.manifest.state) == (in_place.manifest, "recovered")
    assert len(run.signal("speed").values) == len(in_place.signal("speed").values) > 0
    aside = run.locate(run.files()[0])
    del run
    assert not aside.exists()


def test_a_run_that_cannot_be_recovered_on_a_full_disk_waits_and_stops_nothing(disk, left_open):
    spool = Spool(left_open.parent)
    fill(disk)
    spool.recover()
    assert spool.runs()[0].header.manifest.state == "open"
    (disk / "filler").unlink()
    spool.recover()
    assert spool.runs()[0].header.manifest.stream_counts()["speed"] > 0


def test_a_disk_that_another_program_fills_keeps_what_was_recorded(disk):
    with served(disk, camera(), speedometer(lambda: 1.0)) as logger:
        folder = logger.recorder.start_run().folder
        wait_for(lambda: sum(path.stat().st_size > 200 for path in folder.rglob("*.mcap")) == 2)
        fill(disk)
        wait_for(lambda: logger.recorder.session is None)
        assert "disk is full" in logger.recorder.problems()[0]
    (disk / "filler").unlink()
    assert set(Run.open(folder).manifest.stream_counts()) >= {"camera/front", "speed"}
