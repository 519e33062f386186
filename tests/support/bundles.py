"""A tiny bundle, built without training, that steers by the bar in `tests.support.runs`."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from vehiclelogger.driving.bundle import Bundle, BundleCamera, BundleManifest, Output
from vehiclelogger.driving.preprocess import Preprocessing

WIDTH, HEIGHT = 48, 16


def graph(nodes, source, result, **constants):
    weights = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    body = helper.make_graph(nodes, "tiny", [source], [result], weights)
    return helper.make_model(body, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def make_bundle(
    path, *, size=(96, 64), camera="front", gain=1.0, rate_hz=10, history=1, unit="rad", sharpness=0.06, **manifest
):
    """Its steering is `gain` times the centre of all that is bright, averaged over `history` ticks.

    The less its `sharpness`, the more contrast it needs.
    """
    node, tensor = helper.make_node, helper.make_tensor_value_info
    angles = (gain * (0.5 - (np.arange(WIDTH) + 0.5) / WIDTH)).astype(np.float32)
    encoder = graph(
        [
            node("Cast", ["pixels"], ["values"], to=TensorProto.FLOAT),
            node("ReduceMean", ["values"], ["columns"], axes=[1, 3], keepdims=0),
            node("Mul", ["columns", "sharpness"], ["scores"]),
            node("Softmax", ["scores"], ["features"]),
        ],
        tensor("pixels", TensorProto.UINT8, [1, HEIGHT, WIDTH, 3]),
        tensor("features", TensorProto.FLOAT, [1, WIDTH]),
        sharpness=np.array(sharpness, np.float32),
    )
    head = graph(
        [
            node("ReduceMean", ["features"], ["mean"], axes=[1], keepdims=0),
            node("MatMul", ["mean", "angles"], ["steering"]),
        ],
        tensor("features", TensorProto.FLOAT, [1, history, WIDTH]),
        tensor("steering", TensorProto.FLOAT, [1]),
        angles=angles,
    )
    sample = np.zeros((1, HEIGHT, WIDTH, 3), np.uint8)
    sample[:, :, 10] = 255
    fields = {
        "recipe": "steering",
        "camera": BundleCamera(name=camera, width=size[0], height=size[1]),
        "preprocessing": Preprocessing(top=0, bottom=1, width=WIDTH, height=HEIGHT),
        "rate_hz": rate_hz,
        "history": history,
        "outputs": [Output(name="steering", unit=unit)],
        "expected": [{"steering": float(angles[10])}],
    }
    Bundle(BundleManifest(**fields | manifest), encoder.SerializeToString(), head.SerializeToString(), sample).save(
        path
    )
    return Bundle.open(path)
