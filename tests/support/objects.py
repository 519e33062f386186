"""A drive past one finely patterned car, and ONNX graphs in YOLO's layouts. No trained YOLO model is used."""

import cv2
import numpy as np
import onnx

from tests.support.runs import ORIGIN_NS
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Manifest
from vehiclelogger.runs.messages import Picture, Samples
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.timing import Timing
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.runs.writer import RunWriter
from vehiclelogger.units import NS_PER_S

FPS, FRAMES, START_S, ARRIVES, LEAVES = 10, 60, 57, 10, 50
"""The first segment ends half-way, while the car is in view. Ours drives at 36 km/h until then, and at 18 after."""

# Boxes whatever is bright, as a car and again as a truck.
_FINDER = """
<ir_version: 8, opset_import: ["" : 13]>
finder (float[1, 3, 160, 160] images) => (float[1, 2, 6] found)
<float level = {0.55}, float size = {160}, float[1, 2, 6] labels = {0,0,0,0,0.95,2, 0,0,0,0,0.9,7},
 int64[4] pads = {0, 0, 0, 2}> {
    bright = Greater(images, level)
    mask = Cast<to = 1>(bright)
    columns = ReduceMax<axes = [1, 2], keepdims = 0>(mask)
    rows = ReduceMax<axes = [1, 3], keepdims = 0>(mask)
    left = ArgMax<axis = 1>(columns)
    top = ArgMax<axis = 1>(rows)
    right = ArgMax<axis = 1, select_last_index = 1>(columns)
    bottom = ArgMax<axis = 1, select_last_index = 1>(rows)
    whole = Concat<axis = 1>(left, top, right, bottom)
    edges = Cast<to = 1>(whole)
    padded = Pad(edges, pads)
    table = Add(padded, labels)
    any = ReduceMax<keepdims = 0>(mask)
    found = Mul(table, any)
}
"""


def car_at(index):
    left = 10 + 2 * (index - ARRIVES)
    return (left, 40, left + 48, 72) if ARRIVES <= index < LEAVES else None


def make_drive(folder, **manifest):
    paint = cv2.resize(np.random.default_rng(0).choice([165, 255], (8, 12)).astype("u1"), (48, 32), interpolation=0)
    with RunWriter(folder, RunHeader(manifest=Manifest(**manifest), timing=Timing(origin_ns=ORIGIN_NS))) as writer:
        for index in range(FRAMES):
            now, pixels = ORIGIN_NS + START_S * NS_PER_S + index * NS_PER_S // FPS, np.full((96, 160, 3), 50, np.uint8)
            pixels[88:, 2 * index : 2 * index + 8] = 110
            if edges := car_at(index):
                pixels[edges[1] : edges[3], edges[0] : edges[2]] = paint[..., np.newaxis]
            writer.write(Picture("front", "camera", now, now, from_rgb(pixels)))
            for stream, value in (("steering", 0.0), ("speed", 10.0 if index < FRAMES / 2 else 5.0)):
                writer.write(Samples(stream, "log", np.array([now]), np.array([now]), np.array([value])))
    return Run.open(folder)


def make_finder(path):
    onnx.save(onnx.parser.parse_model(_FINDER), path)
    return str(path)


def make_constant(path, *outputs, names=None, size=(64, 64)):
    """A graph that gives these arrays for any picture."""
    make, info = onnx.helper, onnx.helper.make_tensor_value_info
    values = [onnx.numpy_helper.from_array(np.asarray(each, np.float32)) for each in outputs]
    nodes = [make.make_node("Constant", [], [f"out{n}"], value=value) for n, value in enumerate(values)]
    graph = make.make_graph(nodes, "g", [info("images", 1, [1, 3, *size])], [info(n.output[0], 1, None) for n in nodes])
    model = make.make_model(graph, ir_version=8, opset_imports=[make.make_opsetid("", 13)])
    make.set_model_props(model, {"names": repr(dict(enumerate(names)))} if names else {})
    onnx.save(model, path)
    return str(path)
