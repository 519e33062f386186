"""Kills a recording logger, or cuts its disk's power, and measures what was lost."""

import signal
import subprocess
import time
from contextlib import contextmanager

import numpy as np

from tests.support.car import Logger
from tests.support.frames import frames_of
from tests.support.waiting import wait_for
from vehiclelogger.files import sha256_of
from vehiclelogger.recording.clock import boot_time_ns
from vehiclelogger.runs import tracks
from vehiclelogger.runs.messages import Picture
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.sources.base import Source
from vehiclelogger.ui.client import ask_logger
from vehiclelogger.units import NS_PER_S


class Sensors(Source):
    """A camera and a bus on the logger's own clock. The frames count up, so that a hole would show."""

    def __init__(self, name, clock):
        self.name, self.clock, self.count = name, clock, 0
        # Short segments bring the sealing of files within reach of a random moment.
        tracks.SEGMENT_NS = NS_PER_S * 3 // 2

    def open(self):
        pass

    close = open

    def read(self, timeout_s):
        time.sleep(timeout_s)
        now, self.count = self.clock(), self.count + 1
        pixels = np.random.default_rng(self.count).integers(0, 255, (48, 64, 3), np.uint8)
        return [frames_of((now / NS_PER_S, 0, self.count, b"")), Picture("front", "camera", now, now, from_rgb(pixels))]


@contextmanager
def recording(home, profile, seconds):
    profile.write_text(f'page.port = 0\nplugin.sensors.factory = "{__name__}:Sensors"')
    logger = Logger(home)
    with logger.running("--profile", profile, stderr=subprocess.DEVNULL) as process:
        run_id = ask_logger(logger.home, "POST", "start")["id"]
        time.sleep(seconds)
        try:
            yield process, run_id
        finally:
            process.kill()


def seconds_lost(folder, end_ns):
    """Also checks that what is left is whole."""
    run = Run.open(folder)
    assert run.manifest.state == "recovered"
    assert [sha256_of(run.locate(file)) for file in run.manifest.files] == [file.sha256 for file in run.manifest.files]
    batches = list(run.can())
    assert set(np.diff([count for batch in batches for count in batch.id])) <= {1}
    pictures = list(run.pictures()) if run.manifest.cameras else []
    assert len(pictures) == run.manifest.stream_counts().get("camera/front", 0)
    last_ns = min(batches[-1].time_ns[-1] if batches else 0, pictures[-1].time_ns if pictures else 0)
    return (end_ns - run.timing.origin_ns - int(last_ns)) / NS_PER_S


def kill(scratch, after_s):
    with recording(scratch, scratch / "profile.toml", after_s) as (process, run_id):
        process.kill()
        end_ns = boot_time_ns()
    # The car's worker may be recovering the run as it ends.
    wait_for(lambda: Run.open(scratch / "car/spool" / run_id).manifest.state != "open")
    return seconds_lost(scratch / "car/spool" / run_id, end_ns)


@contextmanager
def mounted(image, folder):
    folder.mkdir()
    subprocess.run(["mount", "-o", "loop", image, folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def cut_power(scratch, after_s):
    """A copy of a mounted image holds what had reached the disk, and nothing that was only in memory."""
    image, copy = scratch / "disk.img", scratch / "cut.img"
    subprocess.run(["mkfs.ext4", "-q", image, "32M"], check=True, stdout=subprocess.DEVNULL)
    with (
        mounted(image, scratch / "disk") as disk,
        recording(disk, scratch / "profile.toml", after_s) as (process, run_id),
    ):
        process.send_signal(signal.SIGSTOP)
        end_ns = boot_time_ns()
        subprocess.run(["cp", image, copy], check=True)
    with mounted(copy, scratch / "after") as disk:
        return seconds_lost(disk / "car/spool" / run_id, end_ns)
