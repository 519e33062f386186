import io
import json
import os
import subprocess
import time
from dataclasses import replace
from itertools import islice
from statistics import mean

import av
import numpy as np
from django.conf import settings
from django.core.management import call_command

from fleet.home import PlatformHome
from fleet.quality.models import Examination
from fleet.runs import objects
from fleet.runs.declaring import declare_run
from fleet.runs.ingest import ingest_file
from fleet.runs.uploads import stage_local_file
from fleet.search.models import Strip
from fleet.stack.backends import Backends
from fleet.stack.plan import make_plan
from fleet.stack.running import connect
from fleet.stack.supervisor import supervising
from fleet.storage import forget_store
from tests.support.data import DATA
from tests.support.runs import make_run
from vehiclelogger.importers import import_run
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import SIGNALS_TRACK, Manifest
from vehiclelogger.runs.messages import Picture, Samples
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.timing import Timing
from vehiclelogger.runs.video import write_mp4
from vehiclelogger.runs.writer import RunWriter
from vehiclelogger.units import DRIVING_SIGNALS, NS_PER_S

WIDTH, HEIGHT, FPS, FRAMES = 1280, 720, 20, 1200
# The store keeps equal blocks once, so each round has a minute of its own.
MINUTES = 0, 1


def record(folder, minute, car):
    """As a car writes it: the mountain road's pictures and steering, and the RAV4's bus, speed, pedals and GPS."""
    road = DATA / "road-drive/train"
    angles = np.loadtxt(road / "log.csv", delimiter=",", skiprows=1, usecols=1)[minute * FRAMES :][:FRAMES]
    times_ns = np.arange(FRAMES) * NS_PER_S // FPS
    header = RunHeader(manifest=Manifest(), timing=Timing(origin_ns=0))
    seconds = [[] for _ in range(60)]
    for item in car.read_file(car.files(SIGNALS_TRACK)[0], {"can", "gps", *DRIVING_SIGNALS}):
        if isinstance(item, Samples) and item.stream == "steering":
            item = replace(item, values=np.interp(item.time_ns, times_ns, angles))
        for second in np.unique(item.time_ns // NS_PER_S):
            seconds[second].append(item[item.time_ns // NS_PER_S == second] if np.ndim(item.time_ns) else item)
    with RunWriter(folder, header, live=True) as writer, av.open(road / "front.mp4") as video:
        for time_ns, frame in zip(
            times_ns.tolist(), islice(video.decode(video=0), minute * FRAMES, None), strict=False
        ):
            writer.write(
                Picture("front", "camera", time_ns, time_ns, frame.reformat(WIDTH, HEIGHT, interpolation="BICUBIC"))
            )
        for messages in seconds:
            for message in messages:
                writer.write(message)
    return Run.open(folder)


def ingest(stored):
    """The run's row, and the wall and CPU seconds from staging to ready."""
    run = declare_run(header=stored.header, vehicle=None)
    paths = {file.path: stored.locate(file) for file in stored.files()}
    for file in run.files.all():
        stage_local_file(file=file, path=paths[file.path])
    start_s, cpu_s = time.perf_counter(), time.process_time()
    for file in run.files.all():
        ingest_file(file_id=file.pk)
    seconds = time.perf_counter() - start_s, time.process_time() - cpu_s
    run.refresh_from_db()
    return run, seconds


def transcode(stored, folder):
    write_mp4(stored.encoded_pictures(), source := folder / "source.mp4", width=WIDTH, height=HEIGHT)
    command = [
        "ffmpeg",
        "-v",
        "error",
        "-y",
        "-i",
        source,
        "-c:v",
        "libx264",
        "-preset",
        "veryfast",
        folder / "out.mp4",
    ]
    start_s, cpu_s = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL)
    return time.perf_counter() - start_s, sum(os.times()[2:4]) - cpu_s


def check(run, folder):
    assert (run.state, run.quality) == ("ready", "clean")
    assert any(Examination.objects.filter(run=run).values_list("lag", flat=True))
    assert Strip.objects.filter(run=run).count() == len(DRIVING_SIGNALS) + 1
    for mp4 in (io.BytesIO(objects.get(run.files.get(playable=True).video_key)), folder / "out.mp4"):
        with av.open(mp4) as video:
            assert video.streams.video[0].frames == FRAMES


def main():
    home, ours, theirs = PlatformHome(settings.HOME), [], []
    scratch = home.root.parent
    car = import_run([DATA / "rav4/segment"], scratch / "rav4", profile=DATA / "rav4/profile.toml").run
    with supervising(home) as supervisor:
        backends = Backends(supervisor, home, make_plan(home), home.programs)
        connect(backends.environment() | {"FLEETLOOP_SECRET_KEY": "unused"})
        backends.start_store_and_queue()
        call_command("migrate", verbosity=0)
        backends.wait_for_store_and_queue()
        ingest(make_run(scratch / "first"))  # A worker has its libraries loaded and its connection open.
        for minute in MINUTES:
            stored = record(scratch / f"minute-{minute}", minute, car)
            theirs.append(transcode(stored, scratch))
            run, seconds = ingest(stored)
            ours.append(seconds)
            check(run, scratch)
        forget_store()
    (ours_s, cpu_s), (ffmpeg_s, ffmpeg_cpu_s) = (map(mean, zip(*side, strict=True)) for side in (ours, theirs))
    megabytes = round(sum(file.size for file in stored.files()) / 1e6, 1)
    details = {"worker_cpu_s": round(cpu_s, 2), "ffmpeg_cpu_s": round(ffmpeg_cpu_s, 2), "megabytes": megabytes}
    print(json.dumps({"ours": ours_s, "ffmpeg": ffmpeg_s, **details}))
