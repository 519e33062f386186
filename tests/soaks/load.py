"""A real logger under full load: `python -m tests.soaks.load [--minutes 10] [--upload]`.

Four saturated buses and a 720p camera come over two redundant links, and GPS over a serial line. Each link is pulled
for a while. It all happens in a network of its own, which needs no privileges. The last line is a JSON summary, and
the exit status says whether the targets were met.
"""

import argparse
import json
import multiprocessing
import os
import pty
import re
import subprocess
import sys
import tempfile
import time
import tty
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import psutil

from tests.support.car import Logger
from tests.support.netns import ip, isolated_python
from tests.support.services import fresh_environment
from tests.support.tsn import CAMERA, GATEWAYS, SATURATED_HZ, gateway_sections, numbered_frames, numbers_in
from tests.support.waiting import wait_for
from vehiclelogger.recording.spool import Spool
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.video import VideoEncoder, from_rgb
from vehiclelogger.sim import Pinhole, simulated_profile
from vehiclelogger.sim.receiver import Receiver
from vehiclelogger.sim.render import Renderer
from vehiclelogger.sim.world import World
from vehiclelogger.tsn.counts import totals
from vehiclelogger.tsn.talker import Sender, Talker
from vehiclelogger.units import NS_PER_S

TICKS_PER_S, PICTURES_PER_S, FIXES_PER_S = 200, 20, 10
SAMPLE_S = 5
MAX_CORES, MAX_MB, MAX_GROWTH_MB = 1, 300, 5
FLEETLOOP = [sys.executable, "-c", "from fleet.cli import main; main()"]


def second_of_video():
    """With a sensor's noise, which brings it to a real camera's bit rate."""
    road, encoder, random = World(0).road, VideoEncoder(1280, 720), np.random.default_rng(0)
    renderer = Renderer(0, road, Pinhole((1280, 720)))
    scenes = (renderer.render(road.pose(n * 0.7), n * 0.7) for n in range(PICTURES_PER_S))
    noisy = (np.clip(scene + random.normal(0, 4, (720, 1280, 1)), 0, 255).astype(np.uint8) for scene in scenes)
    return [encoder.encode(from_rgb(pixels), keyframe=n == 0) for n, pixels in enumerate(noisy)]


def talk(seconds, per_packet, video, serial):
    gateways, camera, receiver, car = list(map(Talker, GATEWAYS)), Talker(CAMERA), Receiver(0), World(0).car
    count, start_s, epoch_ns = SATURATED_HZ // TICKS_PER_S, time.monotonic(), time.time_ns()
    with Sender(["talk-a", "talk-b"], vlan=2) as sender:
        for tick in range(seconds * TICKS_PER_S):
            time.sleep(max(0, start_s + (tick + 1) / TICKS_PER_S - time.monotonic()))
            now_ns = epoch_ns + tick * NS_PER_S // TICKS_PER_S
            frames = numbered_frames(tick * count, count, epoch_ns=epoch_ns)
            for gateway in gateways:
                sender.send(gateway.stream, gateway.can(frames, per_packet=per_packet))
            number, rest = divmod(tick, TICKS_PER_S // PICTURES_PER_S)
            if not rest:
                sender.send(CAMERA, camera.h264(video[number % len(video)], now_ns))
            if tick % (TICKS_PER_S // FIXES_PER_S) == 0:
                receiver.take_fix(tick / TICKS_PER_S, now_ns, car)
                os.write(serial, receiver.read(0))


def write_profile(path, gnss):
    dbc = simulated_profile().can["chassis"].dbc
    path.write_text(
        gateway_sections().replace("}", f', dbc = "{dbc}"}}')
        + f"""
        tsn.links = ["a", "b"]
        camera.front.device = "tsn://{CAMERA:016x}"
        gnss.device = "{gnss}"
        signals.steering = {{bus = "bus0", signal = "STEERING.ANGLE", unit = "deg"}}
        signals.speed = {{bus = "bus1", signal = "MOTION.SPEED", unit = "km/h"}}
        signals.throttle = {{bus = "bus2", signal = "PEDALS.THROTTLE", unit = "%"}}
        signals.brake = {{bus = "bus2", signal = "PEDALS.BRAKE", unit = "%"}}
        """
    )


def enrol_at_a_platform(stack, folder, logger):
    environment = fresh_environment(folder)
    server = stack.enter_context(subprocess.Popen([*FLEETLOOP, "serve"], env=environment, stdout=subprocess.PIPE))
    stack.callback(server.terminate)
    assert any(b"Ctrl-C" in line for line in server.stdout), "the platform did not start"
    added = subprocess.check_output([*FLEETLOOP, "vehicle", "add", "soak"], env=environment, text=True)
    logger("enrol", *re.search(r"vehiclelogger enrol (.+)", added)[1].split())


def usage(root):
    """Seconds of CPU, megabytes of PSS and of RSS, and the number of processes."""
    cpu_s, pss_mb, rss_mb, processes = 0, 0, 0, [root, *root.children(recursive=True)]
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            cpu_s += sum(process.cpu_times()[:4])
            memory = process.memory_full_info()
            pss_mb, rss_mb = pss_mb + memory.pss / 1e6, rss_mb + memory.rss / 1e6
    return cpu_s, pss_mb, rss_mb, len(processes)


def watch(root, talker, seconds):
    pulls = [(0.25, "talk-a down"), (0.45, "talk-a up"), (0.6, "talk-b down"), (0.7, "talk-b up")]
    start_s = time.monotonic()
    samples = [(0, *usage(root))]
    print("seconds  cores  PSS MB  RSS MB  processes", flush=True)
    while talker.join(SAMPLE_S) or talker.is_alive():
        samples.append(sample := (time.monotonic() - start_s, *usage(root)))
        change = pulls.pop(0)[1] if pulls and sample[0] >= pulls[0][0] * seconds else ""
        if change:
            ip(f"link set dev {change}")
        cores = (sample[1] - samples[-2][1]) / (sample[0] - samples[-2][0])
        print(
            f"{sample[0]:7.0f}  {cores:5.2f}  {sample[2]:6.1f}  {sample[3]:6.1f}  {sample[4]:9}  {change}", flush=True
        )
    assert talker.exitcode == 0
    time_s, cpu_s, pss_mb, rss_mb, _ = np.array(samples).T
    # PSS also moves as other programs start and end, and so share our libraries.
    _, early, _, late = np.array_split(rss_mb, 4)
    return {
        "seconds_taken": round(time.monotonic() - start_s, 1),
        "cores": round((cpu_s[-1] - cpu_s[0]) / time_s[-1], 3),
        "peak_pss_mb": round(pss_mb.max(), 1),
        "growth_mb": round(np.median(late) - np.median(early), 1),
    }


def tally(run, seconds):
    """What was sent and what was found. A CAN frame counts only if it is there exactly once."""
    copies = np.zeros((len(GATEWAYS), seconds * SATURATED_HZ), np.uint8)
    for frames in run.can():
        np.add.at(copies, (frames.bus, numbers_in(frames)), 1)
    return {
        "can": (copies.size, int((copies == 1).sum())),
        "pictures": (seconds * PICTURES_PER_S, sum(1 for _ in run.encoded_pictures())),
        "fixes": (seconds * FIXES_PER_S, len(run.gps())),
    }


def soak(folder, seconds, per_packet, upload):
    ip("link set dev lo up")
    for link in "ab":
        ip(f"link add name {link} up type veth peer name talk-{link}")
        ip(f"link set dev talk-{link} up")
    serial, port = pty.openpty()
    tty.setraw(port)
    write_profile(folder / "profile.toml", os.ttyname(port))
    logger, video = Logger(folder), second_of_video()
    with ExitStack() as stack:
        if upload:
            enrol_at_a_platform(stack, folder / "platform", logger)
        process = stack.enter_context(logger.running("--profile", folder / "profile.toml"))
        logger("start")
        talker = multiprocessing.Process(target=talk, args=(seconds, per_packet, video, serial), daemon=True)
        talker.start()
        summary = watch(psutil.Process(process.pid), talker, seconds)
        time.sleep(1)
        logger("stop")
        (run,) = map(Run.open, logger.home.spool.iterdir())
        if upload:
            print("Waiting for the last uploads...", flush=True)
            wait_for(lambda: not Spool(logger.home.spool).backlog().files, seconds=300)
            summary["uploaded_files"] = len(run.manifest.files)
            summary["peak_pss_mb"] = max(summary["peak_pss_mb"], round(usage(psutil.Process(process.pid))[1], 1))
    found = tally(run, seconds)
    for event in run.events():
        print(f"{event.time_ns / NS_PER_S:7.1f}  {event.text}")
    summary |= {"video_mbit_s": round(sum(map(len, video)) * 8e-6, 1), "sent_and_found": found, "counts": totals(run)}
    is_lean = summary["cores"] < MAX_CORES and summary["peak_pss_mb"] < MAX_MB and summary["growth_mb"] < MAX_GROWTH_MB
    kept_pace = summary["seconds_taken"] < seconds * 1.02
    return summary | {"passed": bool(is_lean and kept_pace and all(sent == kept for sent, kept in found.values()))}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soaks.load", description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="at least 0.5 (default 10)")
    parser.add_argument("--frames-per-packet", type=int, default=1, help="(default 1, the hardest)")
    parser.add_argument("--upload", action="store_true", help="start a platform too, and upload to it meanwhile")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.isolated:
        sys.exit(subprocess.call(isolated_python("-m", "tests.soaks.load", "--isolated", *sys.argv[1:])))
    with tempfile.TemporaryDirectory() as folder:
        summary = soak(
            Path(folder), max(30, round(arguments.minutes * 60)), arguments.frames_per_packet, arguments.upload
        )
    print(json.dumps(summary))
    sys.exit(not summary["passed"])


if __name__ == "__main__":
    main()
