"""Made-up drives and hand-built bundles with known virtues and faults, and the gate's verdict on them."""

import numpy as np
from onnx import TensorProto, helper

from pipelines.datasets.files import FromFolders
from pipelines.gate import judge
from pipelines.outputs import GateReport
from pipelines.params import Params
from tests.support.bundles import graph
from tests.support.datasets import quiet
from tests.support.runs import ORIGIN_NS, steering_at
from vehiclelogger.driving.bundle import Bundle, BundleCamera, BundleManifest, Output
from vehiclelogger.driving.preprocess import Preprocessing
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import Manifest
from vehiclelogger.runs.messages import Picture, Samples
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.timing import Timing
from vehiclelogger.runs.video import from_rgb
from vehiclelogger.runs.writer import RunWriter
from vehiclelogger.units import NS_PER_S

WIDTH, HEIGHT = 96, 16
LEFTNESS = 0.5 - (np.arange(WIDTH) + 0.5) / WIDTH
node, tensor = helper.make_node, helper.make_tensor_value_info


def judged(bundle, dataset, runs, *overrides, in_service=None):
    """The report as its readers get it, and its checks by name."""
    params = Params.load(f"evaluate.{override}" for override in overrides)
    report = judge(bundle, dataset, params, FromFolders(runs), quiet, in_service)
    report = GateReport.model_validate_json(report.model_dump_json())
    return report, {check.name: check for check in report.checks}


def failed(report):
    return [check.name for check in report.checks if check.outcome == "failed"]


def painted_run(folder, bars, *, seconds=16, steering=steering_at, speed_mps=14.0, **manifest):
    """`bars(seconds)` says how far left of the middle a red, a green and a blue bar are, as shares of the width."""
    with RunWriter(folder, RunHeader(manifest=Manifest(**manifest), timing=Timing(origin_ns=ORIGIN_NS))) as writer:
        for index in range(seconds * 10):
            now = ORIGIN_NS + index * NS_PER_S // 10
            row = 40 + 180 * np.exp(-(((LEFTNESS[:, None] - bars(index / 10)) / 0.06) ** 2))
            pixels = np.broadcast_to(row, (2 * HEIGHT, WIDTH, 3)).astype(np.uint8, order="C")
            writer.write(Picture("front", "camera", now, now, from_rgb(pixels)))
            for stream, value in (("steering", steering(index / 10)), ("speed", speed_mps)):
                writer.write(Samples(stream, "log", np.array([now]), np.array([now]), np.array([value])))
    return Run.open(folder)


def bar_follower(*, channel=0, ticks=(1.0,), bias=0.0):
    """Steers by where one colour's bar is. `ticks` weighs its place at each tick, oldest first."""
    scoring = [node("Mul", ["row", "sharpness"], ["scores"])]
    band, camera = Preprocessing(top=0, bottom=1, width=WIDTH, height=HEIGHT), (WIDTH, 2 * HEIGHT)
    return _bundle(band, camera, channel, scoring, {"sharpness": 0.06}, np.outer(ticks, LEFTNESS) + bias)


def edge_follower(gain=1.0):
    """Drives the simulated car by the first bright line right of the middle, at one row of the picture."""
    columns = np.arange(320)
    blur = sum(np.eye(320, k=k) for k in (-1, 0, 1)) / 3
    scoring = [
        node("MatMul", ["row", "over_left"], ["left"]),
        node("MatMul", ["row", "over_right"], ["right"]),
        node("Min", ["left", "right", "enough"], ["ridge"]),
        node("Mul", ["ridge", "sharpness"], ["sharp"]),
        node("Add", ["sharp", "nearest_first"], ["scores"]),
    ]
    constants = {
        "over_left": blur @ (np.eye(320) - np.eye(320, k=4)),
        "over_right": blur @ (np.eye(320) - np.eye(320, k=-4)),
        "enough": 25,
        "sharpness": 5,
        "nearest_first": np.where(columns < 165, -1000, -0.5 * columns),
    }
    band = Preprocessing(top=0.601, bottom=0.605, width=320, height=HEIGHT)
    return _bundle(band, (320, 160), 2, scoring, constants, [gain * 0.03 * (196 - columns)])


def _bundle(band, camera, channel, scoring, constants, angles):
    history, width = np.shape(angles)
    encoder = graph(
        [
            node("Cast", ["pixels"], ["values"], to=TensorProto.FLOAT),
            node("ReduceMean", ["values"], ["colours"], axes=[1], keepdims=0),
            node("Gather", ["colours", "channel"], ["row"], axis=2),
            *scoring,
            node("Softmax", ["scores"], ["features"]),
        ],
        tensor("pixels", TensorProto.UINT8, [1, *band.shape]),
        tensor("features", TensorProto.FLOAT, [1, width]),
        channel=np.array(channel),
        **{name: np.array(value, np.float32) for name, value in constants.items()},
    )
    head = graph(
        [node("Flatten", ["features"], ["flat"]), node("MatMul", ["flat", "angles"], ["steering"])],
        tensor("features", TensorProto.FLOAT, [1, history, width]),
        tensor("steering", TensorProto.FLOAT, [1]),
        angles=np.ravel(angles).astype(np.float32),
    )
    manifest = BundleManifest(
        recipe="by_hand",
        camera=BundleCamera(name="front", width=camera[0], height=camera[1]),
        preprocessing=band,
        rate_hz=10,
        history=history,
        outputs=[Output(name="steering", unit="rad")],
        expected=[{"steering": 0}],
    )
    parts = encoder.SerializeToString(), head.SerializeToString(), np.zeros((1, *band.shape), np.uint8)
    expected = Pilot(Bundle(manifest, *parts)).step(0, from_rgb(np.zeros((camera[1], camera[0], 3), np.uint8)))
    return Bundle(manifest.model_copy(update={"expected": (expected,)}), *parts)
