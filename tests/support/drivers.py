"""Drivers for the simulated town."""

import numpy as np
from onnx import TensorProto, helper

from tests.support.bundles import WIDTH, graph, make_bundle
from vehiclelogger.driving.bundle import Bundle, Paths
from vehiclelogger.navigation.following import Chassis
from vehiclelogger.navigation.route_map import MapView


def make_planner(path, *, left_m=2.0):
    """A bundle with two paths of 1 s and 2 s at the car's speed: one straight on, and one that ends `left_m` aside.

    It is 90% sure of the second if there is a route on its map, and otherwise of the first.
    """
    bundle, node, tensor = make_bundle(path, size=(192, 96)), helper.make_node, helper.make_tensor_value_info
    paths = Paths(candidates=2, ahead_ms=(1000, 2000), chassis=Chassis(wheelbase_m=2.7, steering_ratio=15))
    names = [output.name for output in paths.outputs[3:]]
    per_mps, per_route = np.float32([0, 1, 0, 2, 0] * 2), np.float32([-0.8, 0, 0, 0, 0, 0.8, 0, 0, 0, 0])
    constant = np.float32([0.9, 0, 0, 0, 0, 0.1, 0, left_m / 4, 0, left_m])
    head = graph(
        [
            node("Cast", ["route_map"], ["drawn"], to=TensorProto.FLOAT),
            node("ReduceMax", ["drawn"], ["brightest"], keepdims=0),
            node("Sign", ["brightest"], ["has_route"]),
            node("Mul", ["has_route", "per_route"], ["by_route"]),
            node("IsNaN", ["speed"], ["unknown"]),
            node("Where", ["unknown", "has_route", "speed"], ["known"]),
            node("Mul", ["known", "per_mps"], ["by_speed"]),
            node("Sum", ["by_route", "by_speed", "constant"], ["all"]),
            node("Split", ["all"], names, axis=1),
        ],
        tensor("features", TensorProto.FLOAT, [1, 1, WIDTH]),
        tensor(names[0], TensorProto.FLOAT, None),
        per_mps=per_mps,
        per_route=per_route,
        constant=constant,
    )
    head.graph.input.append(tensor("speed", TensorProto.FLOAT, [1, 1]))
    head.graph.input.append(tensor("route_map", TensorProto.UINT8, [1, 8, 8, 1]))
    head.graph.output.extend(tensor(name, TensorProto.FLOAT, None) for name in names[1:])
    declared = {"signals": ("speed",), "route_map": MapView(size=8, metres_per_pixel=4), "paths": paths}
    expected = (dict(zip(names, constant.tolist(), strict=True)),)
    manifest = bundle.manifest.model_copy(update=declared | {"outputs": paths.outputs, "expected": expected})
    samples = {"speed": np.zeros((1, 1), np.float32), "route_map": np.zeros((1, 8, 8, 1), np.uint8)}
    Bundle(manifest, bundle.encoder, head.SerializeToString(), bundle.samples, samples).save(path)
    return path


class Steady:
    """Always gives the same outputs, and keeps what it was given."""

    def __init__(self, **outputs):
        self.outputs, self.given = {"steering": 0.0, "throttle": 0.1, "brake": 0.0} | outputs, []

    def observe(self, message):
        self.given.append(message)

    def step(self, time_ns, frame):
        return self.outputs
