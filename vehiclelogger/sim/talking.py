"""The simulated car as two IEEE 1722 talkers: a CAN gateway and a camera."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.runs.messages import Picture
from vehiclelogger.runs.video import VideoEncoder
from vehiclelogger.sim.car import PICTURE_PERIOD_NS, SimulatedCar
from vehiclelogger.sim.specification import BUS, CAMERA, PROFILE_PATH, simulated_profile
from vehiclelogger.sources.base import EndOfSource
from vehiclelogger.sources.stepped import START_NS
from vehiclelogger.tsn.addresses import channel_name, stream_name
from vehiclelogger.tsn.talker import Sender, Talker
from vehiclelogger.units import NS_PER_S

CAN_STREAM_ID, CAMERA_STREAM_ID = 0x0200_0000_0001_0000, 0x0200_0000_0002_0001

CanFormat = Literal["ntscf", "ntscf-brief", "tscf", "tscf-brief"]
VideoFormat = Literal["h264", "mjpeg"]


@dataclass(frozen=True)
class Burst:
    due_ns: int
    """Since the drive began."""
    stream: int
    packets: list[bytes]


def bursts(car: SimulatedCar, can: CanFormat, video: VideoFormat, *, epoch_ns: int) -> Iterator[list[Burst]]:
    """Each step's packets. Both talkers stamp the network's time, which is `epoch_ns` when the drive begins."""
    gateway, camera = Talker(CAN_STREAM_ID), Talker(CAMERA_STREAM_ID)
    encoder: VideoEncoder | None = None
    with closing(car), suppress(EndOfSource):
        car.open()
        while True:
            step = []
            for message in car.step():
                if isinstance(message, CanFrames):
                    frames = replace(message, stamp_ns=message.time_ns - START_NS + epoch_ns)
                    for time_ns in np.unique(frames.time_ns).tolist():
                        due = frames[frames.time_ns == time_ns]
                        packets = gateway.can(due, timed=can.startswith("tscf"), brief=can.endswith("brief"))
                        step.append(Burst(time_ns - START_NS, gateway.stream, packets))
                elif isinstance(message, Picture):
                    due_ns = message.time_ns - START_NS
                    if video == "mjpeg":
                        packets = camera.mjpeg(message.frame, due_ns + epoch_ns)
                    else:
                        encoder = encoder or VideoEncoder(message.frame.width, message.frame.height)
                        data = encoder.encode(message.frame, keyframe=due_ns % NS_PER_S < PICTURE_PERIOD_NS)
                        packets = camera.h264(data, due_ns + epoch_ns)
                    step.append(Burst(due_ns, camera.stream, packets))
            yield step


def talk(car: SimulatedCar, sender: Sender, can: CanFormat, video: VideoFormat) -> Iterator[float]:
    """Drive in real time, and yield the seconds driven as it goes."""
    lead_ns = 4 * PICTURE_PERIOD_NS
    start_ns = time.monotonic_ns() + lead_ns
    waiting: list[Burst] = []

    def send(due: list[Burst]) -> None:
        for burst in due:
            time.sleep(max(0, start_ns + burst.due_ns - time.monotonic_ns()) / NS_PER_S)
            sender.send(burst.stream, burst.packets)

    for step in bursts(car, can, video, epoch_ns=time.clock_gettime_ns(time.CLOCK_TAI) + lead_ns):
        # Each picture is drawn a step ahead, so that it leaves on time.
        send(waiting + step[:1])
        waiting = step[1:]
        yield car.world.time_s
    send(waiting)


def listener_profile(links: list[str]) -> str:
    """The profile of a logger that hears this car on those links."""
    signals = re.findall(r"^\[(?:vehicle|automation|signals\.\w+)\]\n(?:.+\n)+", PROFILE_PATH.read_text(), re.MULTILINE)
    return "\n".join(
        [
            *signals,
            f"[tsn]\nlinks = {json.dumps(links)}\n",
            f'[can.{BUS}]\ninterface = "tsn"\nchannel = "{channel_name(CAN_STREAM_ID, 0)}"',
            f"dbc = {json.dumps(str(simulated_profile().can[BUS].dbc), ensure_ascii=False)}\n",
            f'[camera.{CAMERA}]\ndevice = "tsn://{stream_name(CAMERA_STREAM_ID)}"\n',
        ]
    )
