"""The driving score in the gate."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from pipelines.gate import town
from tests.support.bundles import make_bundle
from tests.support.datasets import dataset_of
from tests.support.gate import judged
from vehiclelogger.driving.bundle import Output
from vehiclelogger.sim.town import record_town
from vehiclelogger.sim.town.expert import expert, heedless
from vehiclelogger.sim.town.trial import score_route
from vehiclelogger.sim.town.world import TownWorld


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return record_town(tmp_path_factory.mktemp("town"), seed=3, seconds=4, rate_hz=10)


def with_pedals(bundle, **pedals):
    """The same model, with constant outputs added. It declares no paths, and its recipe is still `steering`."""
    head = onnx.load_from_string(bundle.head)
    for name, value in pedals.items():
        head.graph.node.append(
            helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.float32([value])))
        )
        head.graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]))
    outputs = (*bundle.manifest.outputs, *(Output(name=name, unit="1") for name in pedals))
    manifest = bundle.manifest.model_copy(
        update={"outputs": outputs, "expected": (bundle.manifest.expected[0] | pedals,)}
    )
    return replace(bundle, manifest=manifest, head=head.SerializeToString())


def test_any_bundle_that_works_the_pedals_drives_in_town_beside_the_model_in_service(run, tmp_path):
    steerer, dataset = make_bundle(tmp_path / "model", size=(192, 96), rate_hz=5), dataset_of(run, test=(0, 4))
    rushes, stands = with_pedals(steerer, throttle=0.5, brake=0), with_pedals(steerer, throttle=0, brake=1)

    report, checks = judged(rushes, dataset, [run], "town_routes=2", in_service=stands)
    assert (checks["town"].outcome, checks["simulator"].outcome, report.shadow_only) == ("failed", "not run", False)
    figures, theirs = checks["town"].figures, checks["town"].in_service
    assert (figures["left_the_route"], theirs["stuck"]) == (2, 2)
    assert theirs["completion"] < figures["completion"] < 0.5
    assert "must be 80" in checks["town"].summary

    assert judged(rushes, dataset, [run], "town_routes=0")[1]["town"].outcome == "not run"
    assert "town" not in judged(steerer, dataset, [run])[1]


def test_the_expert_passes_and_a_driver_who_only_follows_the_route_fails():
    careful, careless = ([score_route(driver, TownWorld(seed)) for seed in range(4)] for driver in (expert, heedless))
    passed, failed = town.verdict(careful, careless, [], 80), town.verdict(careless, careless, careful, 80)
    assert (passed.outcome, passed.figures["driving_score"], passed.figures["interventions"]) == ("passed", 100, 0)
    assert "Right way at junctions: 12 of 12." in passed.summary
    assert (failed.outcome, failed.in_service["driving_score"]) == ("failed", 100)
    low, high = failed.intervals["driving_score"]
    assert low < failed.figures["driving_score"] == passed.figures["heedless_driving_score"] < high
