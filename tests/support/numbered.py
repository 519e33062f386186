"""Runs whose frames show their own number, so that a test can read from the screen which frame it sees."""

import io
import math

import av
import numpy as np

from tests.support.runs import ORIGIN_NS, UTC_NS
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Manifest
from vehiclelogger.runs.messages import Fix, Picture, Samples
from vehiclelogger.runs.timing import Timing, Utc
from vehiclelogger.runs.video import from_rgb, to_rgb
from vehiclelogger.runs.writer import RunWriter
from vehiclelogger.units import NS_PER_S

BITS, BAR_PX, HEIGHT_PX = 16, 4, 32


def steering_deg(number):
    """Far from its neighbours', and from what a thinned plot would give."""
    return number * 37 % 101 - 50


def numbered_run(folder, cameras, **manifest):
    """`cameras` gives each one's frame times in seconds. The speed, in km/h, counts the first one's frames."""
    frames = sorted(
        (ORIGIN_NS + round(time_s * NS_PER_S), name, number)
        for name, times_s in cameras.items()
        for number, time_s in enumerate(times_s)
    )
    timing = Timing(origin_ns=ORIGIN_NS, utc=Utc(start_ns=UTC_NS, source="gnss"))
    with RunWriter(folder, RunHeader(manifest=Manifest(**manifest), timing=timing)) as writer:
        for now, name, number in frames:
            bars = np.repeat(np.where(number >> np.arange(BITS) & 1, 235, 20).astype(np.uint8), BAR_PX)
            writer.write(Picture(name, name, now, now, from_rgb(np.tile(bars[:, None], (HEIGHT_PX, 1, 3)))))
            if name == next(iter(cameras)):
                for stream, value in (("steering", math.radians(steering_deg(number))), ("speed", number / 3.6)):
                    writer.write(Samples(stream, "log", np.array([now]), np.array([now]), np.array([value])))
                elapsed_ns = now - ORIGIN_NS
                writer.write(Fix("gnss", now, UTC_NS + elapsed_ns, 48 + elapsed_ns / NS_PER_S * 1e-4, 11))
    return folder


def number_shown(screen):
    """From a screenshot of a camera's element, once it has its picture."""
    screen.and_(screen.page.locator("[aria-busy=false]")).wait_for()
    with av.open(io.BytesIO(screen.screenshot())) as shot:
        pixels = to_rgb(next(shot.decode(video=0)))
    height, width, _ = pixels.shape
    bar = min(width / BITS, height / HEIGHT_PX * BAR_PX)
    columns = (width / 2 + bar * (np.arange(BITS) - (BITS - 1) / 2)).astype(int)
    return int((pixels[height // 2, columns, 1] > 128) @ (1 << np.arange(BITS)))
