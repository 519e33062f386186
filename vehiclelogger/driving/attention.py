"""Where in a frame a model looks: Grad-CAM, from a bundle alone.

A bundle holds graphs that only run forwards. So the encoder is cut after its last convolution, and the gradient of the
little that follows is taken by differences. Each place is weighted by its own gradient, not by the channel's mean: a
steering model heeds where a thing is, so moving it one way or the other cancels in that mean.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.utils import Extractor
from onnxruntime import InferenceSession, SessionOptions

from vehiclelogger.driving.bundle import PIXELS, Bundle, Inputs
from vehiclelogger.driving.preprocess import Pixels
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.messages import Picture
from vehiclelogger.runs.video import to_rgb

Map = NDArray[np.float32]

# The share by which a place's activations are raised and lowered. It is large enough to show through INT8's steps.
_STEP = 0.2
_PLACE_BY_PLACE = {"BatchNormalization", "Cast", "DequantizeLinear", "Elu", "QuantizeLinear", "Relu"}
_OPACITY = 0.6


@dataclass(frozen=True, eq=False)
class Explanation:
    time_ns: int
    output: str
    value: float
    pixels: Pixels
    """The whole frame, as (height, width, RGB)."""
    heat: Map
    """(height, width) in 0..1: how much each part of the frame moves the output, either way."""

    def overlay(self) -> Pixels:
        colours = cv2.applyColorMap(np.rint(self.heat * 255).astype(np.uint8), cv2.COLORMAP_TURBO)[..., ::-1]
        share = _OPACITY * np.sqrt(self.heat)[..., None]
        return np.asarray(self.pixels * (1 - share) + colours * share, np.uint8)


class Attention:
    def __init__(self, bundle: Bundle) -> None:
        self._manifest, self._pilot = bundle.manifest, Pilot(bundle)
        self._pilot.verify()
        options = SessionOptions()
        options.intra_op_num_threads = 1
        self._before, self._after = (
            InferenceSession(graph, options, ["CPUExecutionProvider"]) for graph in _cut(bundle.encoder)
        )
        self._margin = _margin(bundle)

    def explain(
        self, picture: Picture, ticks: Sequence[tuple[Pixels, Inputs]], output: str | None = None
    ) -> Explanation:
        """`ticks` are what the model was given, up to this picture. The first stands in for any that are missing."""
        manifest = self._manifest
        names = [each.name for each in manifest.outputs]
        if (output := output or names[0]) not in names:
            raise FleetloopError(f"The model has no output {output!r}. Choose from {', '.join(names)}.")
        views = [[pixels, *(inputs[each.stream] for each in manifest.other_cameras)] for pixels, inputs in ticks]
        features = [np.hstack([self._features(self._activations(pixels)) for pixels in view]) for view in views]
        window = np.stack(([features[0]] * manifest.history + features)[-manifest.history :], axis=1)
        newest = self._activations(ticks[-1][0])

        def result(activations: Map) -> float:
            forward = self._features(activations)
            window[:, -1, : forward.shape[1]] = forward
            return self._pilot.decide(window, ticks[-1][1])[output]

        heat = np.empty(newest.shape[2:], np.float32)
        for place in np.ndindex(heat.shape):
            step = np.zeros_like(heat)
            step[place] = _STEP
            heat[place] = abs(result(newest * (1 + step)) - result(newest * (1 - step)))
        heat = np.nan_to_num(heat, posinf=0)
        heat /= heat.max() or 1
        pixels = to_rgb(picture.frame)
        return Explanation(picture.time_ns, output, result(newest), pixels, self._on_frame(heat, *pixels.shape[:2]))

    def _activations(self, pixels: NDArray[np.generic]) -> Map:
        return np.asarray(self._before.run(None, {PIXELS: pixels[None]})[0])

    def _features(self, activations: Map) -> Map:
        return np.asarray(self._after.run(None, {self._after.get_inputs()[0].name: activations})[0])

    def _on_frame(self, heat: Map, height: int, width: int) -> Map:
        band = self._manifest.preprocessing
        rows = slice(int(band.top * height), math.ceil(band.bottom * height))
        left = round(self._margin * width / band.width)
        placed = np.zeros((height, width), np.float32)
        placed[rows, left : width - left] = cv2.resize(heat, (width - 2 * left, rows.stop - rows.start))
        return placed


def _cut(encoder: bytes) -> tuple[bytes, bytes]:
    """The graph up to the last feature map, and from there on."""
    model = onnx.shape_inference.infer_shapes(onnx.load_from_string(encoder), data_prop=True)
    cut = None
    for node in model.graph.node:
        if node.op_type == "Conv" or (node.op_type in _PLACE_BY_PLACE and node.input[0] == cut):
            cut = node.output[0]
    if cut is None:
        raise FleetloopError("Grad-CAM needs an encoder with a convolution, and this model has none. Choose another.")
    parts, result = Extractor(model), model.graph.output[0].name
    before, after = parts.extract_model([PIXELS], [cut]), parts.extract_model([cut], [result])
    if any(PIXELS in node.input for node in after.graph.node):
        raise FleetloopError("Grad-CAM needs an encoder that ends in one feature map. Choose another model.")
    return before.SerializeToString(), after.SerializeToString()


def _margin(bundle: Bundle) -> int:
    """How many columns on each side lie outside the slit that the network sees."""
    graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(bundle.encoder), data_prop=True).graph
    slit = next((node.output[0] for node in graph.node if node.op_type == "Slice"), None)
    widths = [value.type.tensor_type.shape.dim[-1].dim_value for value in graph.value_info if value.name == slit]
    return (bundle.manifest.preprocessing.width - widths[0]) // 2 if widths and widths[0] else 0
