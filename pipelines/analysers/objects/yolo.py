"""An ONNX export of a YOLO model, in any of the usual layouts of its output."""

import ast
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from numpy.typing import NDArray

from pipelines.layers.rows import Box
from vehiclelogger.errors import FleetloopError

_USUAL_SIZE_PX, _PADDING_GREY = 640, 114
_MOST_CANDIDATES = 1000
_COCO_CLASSES = 80
_COCO_ROAD = (
    "person bicycle car motorcycle - bus - truck - traffic_light - stop_sign - - - cat dog horse sheep cow - bear"
)

Floats = NDArray[np.float32]


class YoloDetector:
    sure_score = 0.5

    def __init__(self, path: str) -> None:
        self._path = path
        try:
            self._session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
            (self._input,) = self._session.get_inputs()
            _, _, height, width = (size if isinstance(size, int) else _USUAL_SIZE_PX for size in self._input.shape)
            self._size = width, height
            self._metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
            self.labels = self._names()
            self.detect(np.zeros((height, width, 3), np.uint8), 1)
        except FleetloopError:
            raise
        except Exception as error:  # ONNX Runtime's own derive from nothing narrower.
            cause = " ".join(str(error).split())[:200]
            raise FleetloopError(f"{path} cannot be run ({cause}). Name a YOLO export on the worker's disk.") from error

    def detect(self, pixels: NDArray[np.uint8], least_score: float) -> list[Box]:
        size = np.array(pixels.shape[1::-1])
        scale = (self._size / size).min()
        width, height = np.maximum(np.rint(size * scale), 1).astype(int)
        left, top = (self._size[0] - width) // 2, (self._size[1] - height) // 2
        padded = np.full((*self._size[::-1], 3), _PADDING_GREY, np.uint8)
        padded[top : top + height, left : left + width] = cv2.resize(pixels, (width, height))
        planes = (padded.transpose(2, 0, 1)[np.newaxis] / 255).astype("f2" if "16" in self._input.type else "f4", "C")
        edges, scores, classes = self._decode(self._session.run(None, {self._input.name: planes}))
        figures = np.column_stack([(edges - (left, top, left, top)) / scale, scores])
        chosen = [row for row in np.argsort(-scores)[:_MOST_CANDIDATES] if scores[row] >= least_score]
        return [
            Box(self.labels[classes[row]], *figures[row].tolist())
            for row in chosen
            if 0 <= classes[row] < len(self.labels)
        ]

    def _names(self) -> list[str]:
        if (listed := Path(self._path).with_suffix(".names")).is_file():
            return [line.strip() for line in listed.read_text("utf-8-sig").splitlines() if line.strip()]
        if "names" in self._metadata:
            names = ast.literal_eval(self._metadata["names"])
            return [str(names[number]) for number in range(len(names))]
        return (_COCO_ROAD.split() + ["-"] * _COCO_CLASSES)[:_COCO_CLASSES]

    def _decode(self, outputs: list[Floats]) -> tuple[Floats, Floats, NDArray[np.intp]]:
        """Edges, scores and classes."""
        table, classes = outputs[0].astype(np.float32), len(self.labels)
        # A model that also segments appends a weight for each of the masks in its second output.
        masks = outputs[1].shape[1] if len(outputs) == 2 and outputs[1].ndim == 4 else 0
        if table.ndim == 2 and table.shape[1] == 7:  # YOLOv7 with suppression: picture, edges, class, score.
            return table[:, 1:5], table[:, 6], table[:, 5].astype(np.intp)
        rows, columns = table.shape[1:] if table.ndim == 3 else (0, 0)
        if rows == 4 + classes + masks and columns > rows:  # YOLOv8 and later: centre, size, classes, by column.
            return _from_centres(table[0, :4].T, table[0, 4 : 4 + classes].T)
        # One class of YOLOv5 makes six columns too, but for thousands of candidates.
        if columns == 6 + masks and (classes > 1 or rows <= _MOST_CANDIDATES):  # End to end: edges, score, class.
            return table[0, :, :4], table[0, :, 4], table[0, :, 5].astype(np.intp)
        if columns == 5 + classes + masks:  # YOLOv5 to 7: centre, size, objectness, classes.
            return _from_centres(table[0, :, :4], table[0, :, 4:5] * table[0, :, 5 : 5 + classes])
        raise FleetloopError(
            f"{self._path} gives {table.shape}, which is no YOLO layout for {classes} classes. "
            f"List its classes, one a line, in {Path(self._path).with_suffix('.names')}."
        )


def _from_centres(shapes: Floats, scores: Floats) -> tuple[Floats, Floats, NDArray[np.intp]]:
    centres, halves = shapes[:, :2], shapes[:, 2:] / 2
    return np.hstack([centres - halves, centres + halves]), scores.max(axis=1), scores.argmax(axis=1)
