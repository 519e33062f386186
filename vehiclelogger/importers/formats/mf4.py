"""ASAM MDF files, such as a CANedge writes: CAN bus logging, and channels of plain numbers. CAN1 is bus 1."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from datetime import UTC, datetime
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.canbus.frames import FD_WIDTH, CanFrames, seconds_to_ns
from vehiclelogger.errors import FleetloopError
from vehiclelogger.importers import can_batches as can
from vehiclelogger.importers.named_signals import NamedSignals
from vehiclelogger.importers.source import Recording, Source, samples
from vehiclelogger.runs.messages import Message

if TYPE_CHECKING:
    from asammdf import MDF, Signal

_KINDS = {"CAN_DataFrame": 0, "CAN_RemoteFrame": can.REMOTE, "CAN_ErrorFrame": can.ERROR}
_FLAGS = {"IDE": can.EXTENDED, "EDL": can.FD, "BRS": can.BITRATE_SWITCH, "ESI": can.ERROR_STATE, "Dir": can.SENT}
_WITHOUT_DECODING: dict[str, Any] = {"process_bus_logging": False}
_BUS_EVENT = 2
_LOCAL_TIME = 1
_BATCH_ROWS = 2**18


def recognise(path: Path, head: bytes) -> bool:
    return head.startswith((b"MDF     ", b"UnFinMF "))


def read(source: Source) -> Recording:
    from asammdf import MDF

    with _reading(source):
        file = _File(source, MDF(source.path, **_WITHOUT_DECODING))
        streams, numbers = [], []
        groups: Sequence[Any] = file.mdf.groups  # Each version of the format has a class of its own.
        for index, group in enumerate(groups):
            names = [channel.name for channel in group.channels]
            if not group.channel_group.cycles_nr or not names:
                continue
            if kind := next((name for name in names if name in _KINDS), None):
                streams.append(can.in_order(source, file.frames(index, kind)))
            elif getattr(group.channel_group, "flags", 0) & _BUS_EVENT:
                source.skip("a bus other than CAN", names[-1].partition(".")[0])
            else:
                places = (place for place in range(len(names)) if place != file.mdf.masters_db.get(index))
                numbers += [(index, place, group.channels[place]) for place in places]
        named = NamedSignals(source, {channel.name: channel.unit for _, _, channel in numbers})
    others = [file.numbers(index, place, *named.stream(channel.name)) for index, place, channel in numbers]
    return Recording([*streams, *others], [source.path], named.steering_unit)


@contextmanager
def _reading(source: Source) -> Iterator[None]:
    try:
        # asammdf prints tracebacks of its own.
        with redirect_stdout(StringIO()):
            yield
    except FleetloopError:
        raise
    except Exception as error:  # asammdf passes on whatever a damaged file provokes.
        raise FleetloopError(f"{source.path} is cut off or damaged ({type(error).__name__}). Copy it again.") from error


class _File:
    def __init__(self, source: Source, mdf: "MDF") -> None:
        self._source, self.mdf = source, mdf
        self._start_ns = int(mdf.header.abs_time)
        if getattr(mdf.header, "time_flags", _LOCAL_TIME) & _LOCAL_TIME:
            wall_clock = datetime.fromtimestamp(self._start_ns / 1e9, UTC).replace(tzinfo=None)
            self._start_ns = source.utc_ns(wall_clock)

    def frames(self, group: int, kind: str) -> Iterator[CanFrames]:
        for signal in self._pieces(group, name=kind):
            with _reading(self._source):
                frames = _frames(signal.samples, kind, self._start_ns + seconds_to_ns(signal.timestamps))
            yield frames

    def numbers(self, group: int, place: int, stream: str, factor: float) -> Iterator[Message]:
        for signal in self._pieces(group, place=place):
            if signal.samples.ndim != 1 or signal.samples.dtype.kind not in "biuf":
                self._source.skip("channel of text or arrays", signal.name)
                return
            yield samples(
                stream, self._start_ns + seconds_to_ns(signal.timestamps), signal.samples * np.float64(factor)
            )

    def _pieces(self, group: int, name: str | None = None, place: int | None = None) -> Iterator["Signal"]:
        count = self.mdf.groups[group].channel_group.cycles_nr
        for start in range(0, count, _BATCH_ROWS):
            self._source.fraction_read = start / count
            with _reading(self._source):
                signal = self.mdf.get(name, group, place, record_offset=start, record_count=_BATCH_ROWS)
            if not len(signal):
                return
            yield signal


def _frames(records: NDArray[Any], kind: str, time_ns: NDArray[np.int64]) -> CanFrames:
    fields = {name.rpartition(".")[2]: records[name] for name in records.dtype.names or ()}
    if "Dir" in fields and fields["Dir"].dtype.kind == "S":
        fields["Dir"] = np.char.lower(fields["Dir"]) == b"tx"
    zeros = np.zeros(len(records), np.uint8)
    identifier = fields.get("ID", zeros).astype(np.uint32)
    flags = _KINDS[kind] | (identifier >> 31) * can.EXTENDED
    for name, flag in _FLAGS.items():
        flags |= (fields.get(name, zeros) != 0) * np.uint32(flag)
    stored = fields.get("DataBytes", zeros[:, None][:, :0]).reshape(len(records), -1)[:, :FD_WIDTH]
    length = fields.get("DataLength", np.take(can.FD_LENGTHS, fields.get("DLC", zeros).astype(int) & 15))
    length = (
        np.minimum(fields.get("DLC", length), 8) if _KINDS[kind] == can.REMOTE else np.minimum(length, stored.shape[1])
    )
    bus = fields.get("BusChannel", zeros)
    return can.gather(time_ns, bus, identifier & np.uint32(can.ID_MASK), flags, length, can.fitted(stored, length))
