"""Where in a frame a model looks: Grad-CAM, from a bundle alone.

A bundle holds graphs that only run forwards. So the encoder is cut after its last convolution, and the gradient of the
little that follows is taken by differences. Each place is weighted by its own gradient, not by the channel's mean: a
steering model heeds where a thing is, so moving it one way or the other cancels in that mean.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.utils import Extractor
from onnxruntime import InferenceSession

from vehiclelogger.driving.bundle import FEATURES, PIXELS, Bundle
from vehiclelogger.driving.preprocess import Pixels, Preprocessor, Ticker
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import write_atomically
from vehiclelogger.runs.messages import Picture
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.video import to_rgb
from vehiclelogger.units import NS_PER_S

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


def grad_cam(bundle: Bundle, run: Run, time_ns: int, output: str | None = None) -> Explanation:
    """Explain the frame that is showing at this run time, with the frames before it as its history."""
    manifest = bundle.manifest
    names = [each.name for each in manifest.outputs]
    if (output := output or names[0]) not in names:
        raise FleetloopError(f"The model has no output {output!r}. Choose from {', '.join(names)}.")
    Pilot(bundle).verify()
    picture, history = _history(bundle, run, time_ns)
    graphs = (*_cut(bundle.encoder), bundle.head)
    before, after, head = (InferenceSession(graph, providers=["CPUExecutionProvider"]) for graph in graphs)
    cut = after.get_inputs()[0].name
    maps = [before.run(None, {PIXELS: pixels[None]})[0] for pixels in history]
    features = [after.run(None, {cut: each})[0] for each in maps]
    window = np.stack(([features[0]] * manifest.history + features)[-manifest.history :], axis=1)

    def result(activations: Map) -> float:
        window[:, -1] = after.run(None, {cut: activations})[0]
        return float(head.run([output], {FEATURES: window})[0].item())

    heat = np.empty(maps[-1].shape[2:], np.float32)
    for place in np.ndindex(heat.shape):
        step = np.zeros_like(heat)
        step[place] = _STEP
        heat[place] = abs(result(maps[-1] * (1 + step)) - result(maps[-1] * (1 - step)))
    heat /= heat.max() or 1
    pixels = to_rgb(picture.frame)
    placed = _on_frame(heat, bundle, *pixels.shape[:2])
    return Explanation(picture.time_ns, output, result(maps[-1]), pixels, placed)


def draw(bundle: Path, run: Path, at_s: float, output: str | None, out: Path) -> str:
    """Write the overlay as a PNG, and say what it shows."""
    if not (math.isfinite(at_s) and out.suffix.lower() == ".png"):
        raise FleetloopError("Give --at a time in seconds, and --out a name that ends in .png.")
    found = grad_cam(Bundle.open(bundle), Run.open(run), round(at_s * NS_PER_S), output)
    write_atomically(out, cv2.imencode(".png", found.overlay()[..., ::-1])[1].tobytes())
    return f"Wrote {out}: {found.output} is {found.value:.3f} at {found.time_ns / NS_PER_S:.2f} s."


def _history(bundle: Bundle, run: Run, time_ns: int) -> tuple[Picture, list[Pixels]]:
    """The frame, and the model's ticks up to it. The last of them is that frame, whether or not one was due."""
    manifest = bundle.manifest
    preprocess, ticker = Preprocessor(manifest.preprocessing, manifest.camera), Ticker(manifest.rate_hz)
    camera = manifest.camera.name if len(run.manifest.cameras) > 1 else None
    start_ns = time_ns - round((manifest.history / manifest.rate_hz + 1) * NS_PER_S)
    ticks: list[Pixels] = []
    last, ticked = None, False
    for last in run.pictures(camera, start_ns, time_ns + 1):
        if ticker.follows_gap(last.time_ns):
            ticks.clear()
        if ticked := ticker.ticks(last.time_ns):
            ticks.append(preprocess(last.frame))
    if last is None or ticker.follows_gap(time_ns):
        seconds, end_s = time_ns / NS_PER_S, run.header.duration_ns / NS_PER_S
        raise FleetloopError(f"The run has no frame at {seconds:g} s. Choose a time with video, up to {end_s:.1f} s.")
    return last, (ticks if ticked else [*ticks[:-1], preprocess(last.frame)])[-manifest.history :]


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


def _on_frame(heat: Map, bundle: Bundle, height: int, width: int) -> Map:
    band, margin = bundle.manifest.preprocessing, _margin(bundle)
    rows = slice(int(band.top * height), math.ceil(band.bottom * height))
    left = round(margin * width / band.width)
    placed = np.zeros((height, width), np.float32)
    placed[rows, left : width - left] = cv2.resize(heat, (width - 2 * left, rows.stop - rows.start))
    return placed


def _margin(bundle: Bundle) -> int:
    """How many columns on each side lie outside the slit that the network sees."""
    graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(bundle.encoder), data_prop=True).graph
    slit = next((node.output[0] for node in graph.node if node.op_type == "Slice"), None)
    widths = [value.type.tensor_type.shape.dim[-1].dim_value for value in graph.value_info if value.name == slit]
    return (bundle.manifest.preprocessing.width - widths[0]) // 2 if widths and widths[0] else 0
