"""CAN logs for other tools. Their times are UTC if the run knows it, and otherwise run time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from vehiclelogger.canbus.frames import CanFrames, Flag
from vehiclelogger.exporters import hexadecimal
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.tables import byte_strings, payload_lengths
from vehiclelogger.units import NS_PER_S

_ERROR_BIT = 0x2000_0000
# What stands between an id and its data: data frame, remote frame by its length, FD frame by its two flags.
_MARKS = ["#", "#R", *(f"#R{length}" for length in range(1, 9)), "##0", "##1", "##2", "##3"]
_FIRST_REMOTE, _FIRST_FD = _MARKS.index("#R"), _MARKS.index("##0")


def _timed(run: Run, reached: Callable[[int], None]) -> Iterator[CanFrames]:
    utc, start_ns = run.timing.utc, None
    for frames in run.can():
        # A source's latency can put its first frames before run time 0, and these formats have no such times.
        start_ns = max(0, -int(frames.time_ns[0])) if start_ns is None else start_ns
        yield replace(frames, time_ns=utc.at(frames.time_ns) if utc else frames.time_ns + start_ns)
        reached(int(frames.time_ns[-1]))


def _has(frames: CanFrames, flag: Flag) -> NDArray[np.bool_]:
    return frames.flags & np.uint8(flag) > 0


def write_candump(run: Run, file: BinaryIO, reached: Callable[[int], None]) -> None:
    channels = pa.array([f") can{bus} " for bus in range(256)])
    for frames in _timed(run, reached):
        seconds, microseconds = np.divmod((frames.time_ns + 500) // 1000, 10**6)
        ids = frames.id | _has(frames, Flag.ERROR) * np.uint32(_ERROR_BIT)
        marks = np.select(
            [_has(frames, Flag.REMOTE), _has(frames, Flag.FD)],
            [
                _FIRST_REMOTE + np.minimum(frames.length, 8),
                _FIRST_FD + _has(frames, Flag.BITRATE_SWITCH) + 2 * _has(frames, Flag.ERROR_STATE),
            ],
        )
        lines = pc.binary_join_element_wise(
            "(",
            pc.ascii_lpad(pc.cast(seconds, pa.string()), 10, "0"),
            ".",
            pc.ascii_lpad(pc.cast(microseconds, pa.string()), 6, "0"),
            channels.take(frames.bus),
            hexadecimal.of_ids(ids, _has(frames, Flag.EXTENDED)),
            pa.array(_MARKS).take(marks),
            hexadecimal.of_bytes(byte_strings(frames.data, payload_lengths(frames))),
            pc.if_else(_has(frames, Flag.SENT), " T\n", "\n"),
            "",
        )
        file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def write_blf(run: Run, file: BinaryIO, reached: Callable[[int], None]) -> None:
    import can

    with can.BLFWriter(file, compression_level=1) as writer:
        for frames in _timed(run, reached):
            columns = frames.time_ns, frames.bus, frames.id, frames.length, payload_lengths(frames)
            flags = zip(*(_has(frames, flag).tolist() for flag in Flag), strict=True)
            rows = zip(*(column.tolist() for column in columns), frames.data, flags, strict=True)
            for time_ns, bus, identifier, length, size, data, (
                extended,
                remote,
                error,
                fd,
                switch,
                state,
                sent,
            ) in rows:
                writer.on_message_received(
                    can.Message(
                        timestamp=time_ns / NS_PER_S,
                        channel=bus,
                        arbitration_id=identifier,
                        dlc=length,
                        data=data.tobytes()[:size],
                        is_extended_id=extended,
                        is_remote_frame=remote,
                        is_error_frame=error,
                        is_fd=fd,
                        bitrate_switch=switch,
                        error_state_indicator=state,
                        is_rx=not sent,
                    )
                )
