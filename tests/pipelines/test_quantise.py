from dataclasses import replace

import numpy as np
import onnx
import pytest

from pipelines.export import export
from pipelines.params import Params
from pipelines.quantise import quantise_if_harmless
from pipelines.train import train
from tests.support.datasets import TINY, prepared_from, quiet
from tests.support.runs import make_run
from vehiclelogger.driving.runtime import Pilot


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder, params = tmp_path_factory.mktemp("made"), Params.load(TINY).train
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FLEETLOOP_HOME", str(folder))
        prepared = prepared_from(make_run(folder / "run", seconds=26), train=(0, 13), validation=(13, 26))
        return prepared, export(prepared, params, train(prepared, params, quiet).weights, {})


def labelled_with_error(prepared, bundle, rmse):
    """Validation on which the float model has just this error."""
    samples, pilot = prepared.validation, Pilot(bundle)
    rows = np.arange(len(samples.labels))
    labels = np.array([list(pilot.tick(picture).values()) for picture in samples.pictures(rows)], np.float32)
    return replace(samples, labels=labels + rmse * (-1) ** rows[:, None])


def test_int8_is_kept_when_its_rounding_is_lost_in_the_models_error(made):
    prepared, bundle = made
    small = quantise_if_harmless(bundle, prepared.train, labelled_with_error(prepared, bundle, 0.2))
    assert small.manifest.lineage["precision"] == "int8"
    assert small.manifest.lineage["int8"].startswith("kept: validation RMSE 0.2000 becomes")
    assert len(small.encoder) < len(bundle.encoder) / 3
    Pilot(small).verify()

    stored = map(onnx.numpy_helper.to_array, onnx.load_from_string(small.encoder).graph.initializer)
    largest = max(np.abs(values.astype(int)).max() for values in stored if values.dtype == np.int8)
    assert 2 * 255 * largest < 2**15, "a pair of products would saturate on an x86 without VNNI"


def test_int8_is_refused_when_the_error_grows(made):
    prepared, bundle = made
    kept = quantise_if_harmless(bundle, prepared.train, labelled_with_error(prepared, bundle, 1e-4))
    assert (kept.encoder, kept.manifest.tolerance, kept.manifest.lineage["precision"]) == (bundle.encoder, 1e-3, "fp32")
    assert kept.manifest.lineage["int8"].startswith("refused: validation RMSE 0.0001 becomes")


def test_int8_is_not_tried_without_enough_validation(made):
    prepared, bundle = made
    unlabelled = replace(prepared.validation, labels=prepared.validation.labels * np.nan)
    assert quantise_if_harmless(bundle, prepared.train, unlabelled).manifest.lineage["int8"].startswith("not tried")
