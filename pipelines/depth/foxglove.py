"""Point clouds as an MCAP file in Foxglove's schema."""

from collections.abc import Iterable, Iterator, Mapping
from io import BufferedWriter
from typing import TYPE_CHECKING

from foxglove_schemas_protobuf.PackedElementField_pb2 import PackedElementField
from foxglove_schemas_protobuf.PointCloud_pb2 import PointCloud
from mcap.writer import Writer

from pipelines.depth.scene import Floats
from vehiclelogger.outlet import Outlet
from vehiclelogger.runs.records import protobuf_schema

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_FIELDS = [
    PackedElementField(name=name, offset=4 * at, type=PackedElementField.FLOAT32) for at, name in enumerate("xyz")
]


class _CountingOutlet(Outlet):
    """MCAP's index holds the place of each chunk."""

    _written = 0

    def write(self, data: "ReadableBuffer") -> int:
        self._written += (count := super().write(data))
        return count

    def tell(self) -> int:
        return self._written

    def seek(self, offset: int, whence: int = 0) -> int:
        """Python's buffer asks for its place by a move of nothing."""
        return self._written if (offset, whence) == (0, 1) else super().seek(offset, whence)


def as_mcap(clouds: Iterable[tuple[int, Floats]], *, metric: bool, facts: Mapping[str, str]) -> Iterator[bytes]:
    """From each cloud with its time. The topic says when the points are not in metres."""
    file = BufferedWriter(outlet := _CountingOutlet())
    writer, schema = Writer(file), protobuf_schema(PointCloud)
    writer.start()
    channel = writer.register_channel(
        "pseudo_lidar" if metric else "pseudo_lidar/relative",
        schema.message_encoding,
        writer.register_schema(schema.name, schema.encoding, schema.data),
        {"labelled_by": "model", "unit": "m" if metric else "relative", **facts},
    )
    for time_ns, cloud in clouds:
        message = PointCloud(frame_id="car", point_stride=12, fields=_FIELDS, data=cloud.astype("<f4").tobytes())
        message.timestamp.FromNanoseconds(time_ns)
        message.pose.orientation.w = 1
        writer.add_message(channel, time_ns, message.SerializeToString(), time_ns)
        yield from outlet.drain()
    writer.finish()
    file.flush()
    yield from outlet.drain()
