"""One side of `can-capture`, alone in a process and a network of its own.

On a veth pair the kernel's work of delivery is charged to the sender, so the sender's CPU is reported too.
"""

import json
import multiprocessing
import select
import socket
import struct
import sys
import time
from collections import deque
from contextlib import contextmanager
from pathlib import Path

import can
import numpy as np

from tests.support.netns import ip
from tests.support.tsn import GATEWAYS, SATURATED_HZ, gateway_sections, numbered_frames, numbers_in
from vehiclelogger.canbus.frames import CanFrames
from vehiclelogger.home import CarHome
from vehiclelogger.profile import Profile
from vehiclelogger.recording.car import real_car
from vehiclelogger.recording.recorder import Recorder
from vehiclelogger.runs.reader import Run
from vehiclelogger.tsn.talker import Talker, ethernet_frame

SECONDS = 4
SENT = numbered_frames(0, SECONDS * SATURATED_HZ)
SETTLE_S = 0.3


class PlainBus(can.BusABC):
    """ACF CAN in NTSCF, one packet and one frame at a time."""

    HEADER, MESSAGE = struct.Struct(">BHBQ"), struct.Struct(">HBBQI")

    def __init__(self, channel):
        self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, 0)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**26)
        self.socket.bind((channel, 0x22F0))
        self.waiting, self.buses = deque(), {stream: bus for bus, stream in enumerate(GATEWAYS)}
        super().__init__(channel)

    def _recv_internal(self, timeout):
        while not self.waiting:
            try:
                self.parse(self.socket.recv(2048, socket.MSG_DONTWAIT))
            except BlockingIOError:
                if not select.select([self.socket], [], [], timeout)[0]:
                    return None, True
        return self.waiting.popleft(), True

    def parse(self, packet):
        _, length, _, stream = self.HEADER.unpack_from(packet)
        at, end, bus = 12, 12 + (length & 0x7FF), self.buses[stream]
        while at < end:
            head, bits, _, stamp_ns, identifier = self.MESSAGE.unpack_from(packet, at)
            after = at + (head & 0x1FF) * 4
            message = can.Message(
                timestamp=stamp_ns / 1e9,
                arbitration_id=identifier,
                is_extended_id=bool(bits & 8),
                is_remote_frame=bool(bits & 16),
                is_fd=bool(bits & 2),
                channel=bus,
                data=packet[at + 16 : after - (bits >> 6)],
            )
            self.waiting.append(message)
            at = after

    def send(self, msg, timeout=None):
        raise NotImplementedError

    def shutdown(self):
        super().shutdown()
        self.socket.close()


@contextmanager
def baseline(folder):
    """Like `ours`, it yields three functions: to tend the log, to close it, and to read it back."""
    with PlainBus("car") as bus:
        notifier = can.Notifier(bus, [can.BLFWriter(folder / "log.blf")], timeout=0.1)

        def read():
            messages = list(can.BLFReader(folder / "log.blf"))
            return CanFrames.from_python_can(messages, clock="", bus=[message.channel for message in messages])

        yield lambda: None, notifier.stop, read


@contextmanager
def ours(folder):
    (folder / "profile.toml").write_text(f'tsn.links = ["car"]\n{gateway_sections()}')
    recorder = Recorder(real_car(Profile.load(folder / "profile.toml")), CarHome(folder))
    session = recorder.start_run()
    recorder.start_sources()
    yield recorder.tend, recorder.close, lambda: CanFrames.join(list(Run.open(session.folder).can()))


def send(per_packet, ready, go, cpu_s):
    streams = [
        [ethernet_frame(packet, stream, vlan=2) for packet in Talker(stream).can(SENT, per_packet=per_packet)]
        for stream in GATEWAYS
    ]
    frames = [frame for turn in zip(*streams, strict=True) for frame in turn]
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) as link:
        link.bind(("talker", 0))
        ready.set()
        go.wait()
        start_s, sent, before_s = time.monotonic(), 0, time.process_time()
        while sent < len(frames):
            time.sleep(0.001)
            for frame in frames[sent : int((time.monotonic() - start_s) / SECONDS * len(frames))]:
                link.send(frame)
                sent += 1
    cpu_s.value = time.process_time() - before_s


def main(side, per_packet, folder):
    folder.mkdir()
    ip("link add name car up type veth peer name talker")
    ip("link set dev talker up")
    ready, go, sender_s = multiprocessing.Event(), multiprocessing.Event(), multiprocessing.Value("d")
    sender = multiprocessing.Process(target=send, args=(per_packet, ready, go, sender_s), daemon=True)
    sender.start()
    assert ready.wait(60)
    with {"ours": ours, "baseline": baseline}[side](folder) as (tend, close, read):
        time.sleep(SETTLE_S)
        before_s = time.process_time()
        go.set()
        while sender.is_alive():
            tend()
            time.sleep(0.1)
        time.sleep(SETTLE_S)
        close()
        cpu_s = time.process_time() - before_s
        found = read()
    numbers = numbers_in(found)
    assert len(np.unique(numbers * 4 + found.bus)) == len(found)
    assert (found.id == SENT.id[numbers]).all()
    assert (found.data == SENT.data[numbers]).all()
    total = len(SENT) * len(GATEWAYS)
    figures = {"cpu_us": cpu_s / len(found) * 1e6, "sender_cpu_us": sender_s.value / total * 1e6}
    print(json.dumps({name: round(value, 3) for name, value in figures.items()} | {"lost": total - len(found)}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
