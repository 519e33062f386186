"""One MCAP file of a run. A record's arrival is MCAP's log time, and its stamp is the publish time."""

import contextlib
import os
import struct
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from io import BytesIO
from pathlib import Path

import zstandard
from mcap import records as mcap
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.stream_reader import CRCValidationError, StreamReader, get_chunk_data_stream
from mcap.writer import CompressionType, IndexType, Writer

from vehiclelogger import __version__
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import sha256_of
from vehiclelogger.runs.manifest import SealedFile
from vehiclelogger.runs.messages import LOGGER_CLOCK, Record, Samples, Schema
from vehiclelogger.runs.records import NUMBER, extent, number_rows

_MAX_RECORD_BYTES = 256 * 2**20
_DAMAGE = (McapError, CRCValidationError, struct.error, zstandard.ZstdError, ValueError, KeyError)
_NO_SCHEMA = mcap.Schema(id=0, name="", encoding="", data=b"")
# A record's opcode and length, and the id with which a schema, a channel and a message all begin.
_RECORD_HEAD, _CONTENT_OFFSET = struct.Struct("<BQH"), 9
# After a message's channel and sequence number: its log time, and its publish time as the signed stamp that it is.
_MESSAGE_HEAD = struct.Struct("<6xQq")


class DamagedSegmentError(FleetloopError):
    pass


class SegmentWriter:
    def __init__(self, path: Path, *, compress: bool) -> None:
        self._path = path
        self._file = path.open("wb")
        self._mcap = Writer(
            self._file,
            compression=CompressionType.ZSTD if compress else CompressionType.NONE,
            # Chunks are under a second long, so an index of chunks is enough to seek by.
            index_types=IndexType.CHUNK,
        )
        self._mcap.start(library=f"fleetloop {__version__}")
        self._schemas: dict[Schema, int] = {}
        self._channels: dict[tuple[str, str, str], int] = {}
        self._counts: Counter[str] = Counter()
        self._start_ns, self._end_ns = 2**63, -(2**63)

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            # MCAP's times are unsigned, and a device's clock may read less than zero.
            channel = self._channel(record.stream, record.clock, record.schema)
            self._mcap.add_message(channel, record.time_ns, record.data, record.stamp_ns % 2**64)
            self._count(record.stream, *extent(record))

    def add_samples(self, samples: Samples) -> None:
        """The same bytes as `add` gives for their records, with the work that they share done once."""
        channel, arrivals = self._channel(samples.stream, samples.clock, NUMBER), samples.time_ns.tolist()
        for time_ns, stamp_ns, data in number_rows(samples):
            self._mcap.add_message(channel, time_ns, data, stamp_ns % 2**64)
        self._count(samples.stream, len(arrivals), min(arrivals), max(arrivals))

    def end_chunk(self, *, to_disk: bool) -> None:
        """Make the records so far a chunk, which can be read whatever happens to the rest of the file."""
        self._mcap.flush()
        if to_disk:
            os.fdatasync(self._file.fileno())

    @property
    def is_empty(self) -> bool:
        return not self._counts

    def seal(self, path_in_run: str) -> SealedFile:
        with self._file:
            self._mcap.finish()
            self._file.flush()
            os.fsync(self._file.fileno())
        return SealedFile(
            path=path_in_run,
            sha256=sha256_of(self._path),
            size=self._path.stat().st_size,
            start_ns=self._start_ns,
            end_ns=self._end_ns,
            streams=dict(self._counts),
        )

    def abandon(self) -> None:
        """Close the file as it is, for recovery to make the best of."""
        with contextlib.suppress(OSError):
            self._file.close()

    def _count(self, stream: str, count: int, start_ns: int, end_ns: int) -> None:
        self._counts[stream] += count
        self._start_ns, self._end_ns = min(self._start_ns, start_ns), max(self._end_ns, end_ns)

    def _channel(self, stream: str, clock: str, schema: Schema) -> int:
        key = stream, clock, schema.name
        if key not in self._channels:
            if schema not in self._schemas:
                self._schemas[schema] = self._mcap.register_schema(schema.name, schema.encoding, schema.data)
            self._channels[key] = self._mcap.register_channel(
                stream, schema.message_encoding, self._schemas[schema], {"clock": clock}
            )
        return self._channels[key]


def read_segment(path: Path, streams: Container[str] | None = None) -> Iterator[Record]:
    """Yield records in the order written. A cut or damaged file yields its whole chunks, then raises."""
    contents = _Contents(streams)
    with path.open("rb") as file, _blaming(path):
        reader = StreamReader(file, emit_chunks=True, validate_crcs=True, record_size_limit=_MAX_RECORD_BYTES)
        for item in reader.records:
            if isinstance(item, mcap.Chunk):
                yield from contents.of_chunk(item)
            else:
                yield from contents.of_record(item)


def numeric_streams(path: Path) -> list[str]:
    """Which streams of a sealed file are numbers, by its summary."""
    with path.open("rb") as file, _blaming(path):
        if (summary := SeekingReader(file, record_size_limit=_MAX_RECORD_BYTES).get_summary()) is None:
            raise ValueError("it has no summary")
    numbers = {key for key, schema in summary.schemas.items() if schema.name == NUMBER.name}
    return sorted({channel.topic for channel in summary.channels.values() if channel.schema_id in numbers})


class _Contents:
    """Follows a file's schemas and channels, and picks out the messages of the wanted streams."""

    def __init__(self, streams: Container[str] | None) -> None:
        self._streams = streams
        self._schemas = {0: _NO_SCHEMA}
        self._channels: dict[int, tuple[str, str, Schema] | None] = {}

    def of_record(self, item: mcap.McapRecord) -> Iterator[Record]:
        if isinstance(item, mcap.Schema):
            self._schemas[item.id] = item
        elif isinstance(item, mcap.Channel):
            found = self._schemas[item.schema_id]
            schema = Schema(found.name, found.encoding, found.data, item.message_encoding)
            wanted = self._streams is None or item.topic in self._streams
            self._channels[item.id] = (item.topic, item.metadata.get("clock", LOGGER_CLOCK), schema) if wanted else None
        elif isinstance(item, mcap.Message) and (channel := self._channels[item.channel_id]):
            stamp_ns = item.publish_time if item.publish_time < 2**63 else item.publish_time - 2**64
            yield Record(channel[0], channel[1], item.log_time, stamp_ns, channel[2], item.data)

    def of_chunk(self, chunk: mcap.Chunk) -> Iterator[Record]:
        """The library would make an object of each message, wanted or not, which takes several times as long."""
        stream, size = get_chunk_data_stream(chunk, validate_crc=True)
        data, end = stream.read(size) if size else b"", 0
        channels, read_head, message = self._channels, _RECORD_HEAD.unpack_from, Opcode.MESSAGE.value
        while end < size:
            opcode, length, channel_id = read_head(data, end)
            start = end + _CONTENT_OFFSET
            if (end := start + length) > size:
                raise ValueError("a record overruns its chunk")
            if opcode == message:
                if channel := channels[channel_id]:
                    time_ns, stamp_ns = _MESSAGE_HEAD.unpack_from(data, start)
                    payload = data[start + _MESSAGE_HEAD.size : end]
                    yield Record(channel[0], channel[1], time_ns, stamp_ns, channel[2], payload)
            elif opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
                kind = mcap.Schema if opcode == Opcode.SCHEMA else mcap.Channel
                yield from self.of_record(kind.read(ReadDataStream(BytesIO(data[start:end]))))


@contextlib.contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise DamagedSegmentError(f"{path} is cut off or damaged. Restore it from a copy.") from error
