"""Simulated drives with known faults in their sensors."""

import math
from dataclasses import replace
from unittest.mock import patch

from vehiclelogger.runs import video
from vehiclelogger.runs.calibration import Mounting
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Manifest
from vehiclelogger.runs.messages import Samples
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.timing import Timing
from vehiclelogger.runs.writer import RunWriter
from vehiclelogger.sim import Pinhole, record_drive


def mounted_drive(folder, *, seed, seconds, height_m, angles_deg, size=(320, 160)):
    """Its video is compressed as a car's is."""
    yaw, pitch, roll = map(math.radians, angles_deg)
    camera = Pinhole(size, Mounting(height_m=height_m, yaw_rad=yaw, pitch_rad=pitch, roll_rad=roll))
    with patch.object(video, "IMPORT", video.LIVE):
        return record_drive(folder, seed=seed, seconds=seconds, camera=camera)


def altered(run, folder, *, delay_s=0.0, seconds=math.inf, gps=True, **changes):
    """A copy that passes for a real car's, with no calibration. Each change maps a signal's values, or is None."""
    origin_ns, end_ns = 10**12, seconds * 1e9
    with RunWriter(folder, RunHeader(manifest=Manifest(), timing=Timing(origin_ns=origin_ns))) as writer:
        for name in ("steering", "speed"):
            if change := changes.get(name, lambda values: values):
                time_ns, values = run.signal(name)
                samples = Samples(name, "log", time_ns + origin_ns, time_ns, change(values))
                writer.write(samples[time_ns < end_ns])
        for messages, shift_s in ((run.gps() if gps else [], 0), (run.encoded_pictures(), delay_s)):
            for message in messages:
                if message.time_ns < end_ns:
                    writer.write(replace(message, time_ns=message.time_ns + origin_ns + round(shift_s * 1e9)))
    return Run.open(folder)
