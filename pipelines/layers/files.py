"""The layer of one video file: a Parquet file with a row for each frame that has a result."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal

import cv2
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import parquet

from pipelines.analysers import Configured
from pipelines.layers.rows import Box, Row
from pipelines.layers.video import Video
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.manifest import Document, Sha256

_ORIGIN = b"fleetloop"
_FIGURES = [(name, pa.float32()) for name in ("left", "top", "right", "bottom", "score")]
_SCHEMA = pa.schema(
    {
        "frame": pa.int32(),
        "carried": pa.bool_(),
        "boxes": pa.list_(
            pa.struct([("label", pa.string()), *_FIGURES, ("track", pa.int32()), ("doubtful", pa.bool_())])
        ),
        "numbers": pa.map_(pa.string(), pa.float64()),
        "vector": pa.binary(),
        "image": pa.binary(),
    }
)


class Origin(Document):
    format_version: Literal[1] = 1
    labelled_by: Literal["model"] = "model"
    analyser: str
    version: int
    settings: dict[str, str | float]
    video_sha256: Sha256
    frames: int
    """How many the video has."""


@dataclass(frozen=True, eq=False)
class Layer:
    origin: Origin
    rows: Sequence[Row]

    @classmethod
    def of(cls, configured: Configured, video: Video, rows: Sequence[Row]) -> "Layer":
        analyser, count = configured.analyser, len(video.pictures)
        if (np.diff([-1, *(row.frame for row in rows), count]) <= 0).any():
            raise FleetloopError(f"The analyser {analyser.name} must give one row a frame, in order. Correct it.")
        origin = Origin(
            analyser=analyser.name,
            version=analyser.version,
            settings=dict(configured.settings),
            video_sha256=video.file.sha256,
            frames=count,
        )
        return cls(origin, rows)

    @cached_property
    def held(self) -> NDArray[np.intp]:
        """For each frame of the video, the place of the row that holds then; -1 before the first."""
        return np.searchsorted([row.frame for row in self.rows], np.arange(self.origin.frames), side="right") - 1

    def row_at(self, frame: int) -> Row | None:
        return self.rows[place] if (place := int(self.held[frame])) >= 0 else None

    def to_bytes(self) -> bytes:
        schema = _SCHEMA.with_metadata({_ORIGIN: self.origin.model_dump_json()})
        sink = pa.BufferOutputStream()
        parquet.write_table(pa.Table.from_pylist([_packed(row) for row in self.rows], schema), sink, compression="zstd")
        return bytes(sink.getvalue())

    @classmethod
    def from_bytes(cls, content: bytes) -> "Layer":
        try:
            table = parquet.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        except (pa.ArrowException, OSError) as error:
            raise FleetloopError("A layer's file is damaged. Delete it, and analyse the run again.") from error
        rows = [
            Row(
                frame=row["frame"],
                boxes=tuple(Box(**box) for box in row["boxes"]),
                numbers=dict(row["numbers"]),
                vector=None if row["vector"] is None else np.frombuffer(row["vector"], "<f4"),
                image=None if row["image"] is None else _image(row["image"]),
                carried=row["carried"],
            )
            for row in table.to_pylist()
        ]
        return cls(Origin.model_validate_json(table.schema.metadata[_ORIGIN]), rows)


def layer_path(analyser: str, key: str, video_sha256: str) -> str:
    """Within a run's folder, or its previews in the store."""
    return f"layers/{analyser}/{key}/{video_sha256}.parquet"


def _packed(row: Row) -> dict[str, object]:
    return {
        "frame": row.frame,
        "carried": row.carried,
        "boxes": [asdict(box) for box in row.boxes],
        "numbers": [(name, float(value)) for name, value in row.numbers.items()],
        "vector": None if row.vector is None else np.asarray(row.vector, "<f4").tobytes(),
        "image": None if row.image is None else cv2.imencode(".png", _turned(row.image))[1].tobytes(),
    }


def _image(png: bytes) -> NDArray[Any]:
    return _turned(np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)))


def _turned(image: NDArray[Any]) -> NDArray[Any]:
    """Between RGB and OpenCV's order of colours."""
    return image[..., ::-1] if image.ndim == 3 else image
