"""Static INT8 for an encoder's convolutions, kept only if it costs the model next to nothing."""

import logging
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import starmap
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

from pipelines.datasets.samples import Rows, Samples
from vehiclelogger.driving.bundle import FLOAT_TOLERANCE, MAX_TOLERANCE, PIXELS, Bundle
from vehiclelogger.driving.preprocess import Pixels
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.navigation.paths import paths_in

MAX_GROWTH = 0.03
MIN_JUDGED_FRAMES = 100

_CALIBRATION_PICTURES = 128
_DEVIATIONS = 2
_JUDGED_CLIPS, _CLIP_FRAMES = 12, 100


def quantise_if_harmless(bundle: Bundle, train: Samples, validation: Samples) -> Bundle:
    """Training frames set the ranges, and the error on validation decides. The lineage says how."""
    graph, rows = onnx.load_from_string(bundle.encoder), _judged_rows(validation)
    if len(rows) < MIN_JUDGED_FRAMES:
        return _noted(bundle, int8=f"not tried: {len(rows)} validation frames are too few to judge it")
    if not _trunk(graph):
        return _noted(bundle, int8="not tried: the encoder has no stack of convolutions")
    small = replace(bundle, encoder=quantise(graph, train.spread(_CALIBRATION_PICTURES)))

    exact, rounded = (_outputs(each, validation, rows) for each in (bundle, small))
    before, after = (_error(bundle, each, validation.labels[rows]) for each in (exact, rounded))
    finding = f"validation RMSE {before:.4f} becomes {after:.4f} over {len(rows)} frames"
    if not after < (1 + MAX_GROWTH) * before:
        return _noted(bundle, int8=f"refused: {finding}")
    # Another processor rounds the float steps otherwise. That redraws a part of the rounding that was just measured.
    tolerance = max(FLOAT_TOLERANCE, _DEVIATIONS * float(_rms(_table(bundle, rounded) - _table(bundle, exact)).max()))
    if not tolerance <= MAX_TOLERANCE:
        return _noted(bundle, int8=f"refused: it would need a tolerance of {tolerance:.3f}, though {finding}")
    pilot, names = Pilot(small), bundle.manifest.predicted
    expected = tuple({name: each[name] for name in names} for each in starmap(pilot.tick, bundle.each_sample()))
    manifest = bundle.manifest.model_copy(update={"expected": expected, "tolerance": tolerance})
    return _noted(replace(small, manifest=manifest), precision="int8", int8=f"kept: {finding}")


def quantise(graph: onnx.ModelProto, pictures: Iterable[Pixels]) -> bytes:
    with tempfile.TemporaryDirectory() as folder, _quietly():
        quantize_static(
            graph,
            out := Path(folder, "encoder.onnx"),
            _Feed(pictures),
            quant_format=QuantFormat.QDQ,
            nodes_to_quantize=_trunk(graph),
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
            per_channel=True,
            # An x86 without VNNI adds pairs of products in 16 bits. With 8-bit weights that saturates, and the car
            # would compute something other than what the gate judged.
            reduce_range=True,
            # The mean of the pictures' peaks: sparing the highest of all would coarsen the rounding of everything else.
            extra_options={"CalibMovingAverage": True},
        )
        return out.read_bytes()


class _Feed:
    def __init__(self, pictures: Iterable[Pixels]) -> None:
        self._inputs = ({PIXELS: picture[np.newaxis]} for picture in pictures)

    def get_next(self) -> dict[str, Pixels] | None:
        return next(self._inputs, None)


def _trunk(graph: onnx.ModelProto) -> list[str]:
    """From the first convolution up to the last. What comes before and after is cheap, and needs its precision."""
    nodes = list(graph.graph.node)
    convolutions = [index for index, node in enumerate(nodes) if node.op_type == "Conv"]
    return [node.name for node in nodes[convolutions[0] : convolutions[-1]]] if convolutions else []


def _judged_rows(samples: Samples) -> Rows:
    """Clips from all over the split. Frames that follow each other share their history."""
    labelled = np.flatnonzero(np.isfinite(samples.labels[:, 0]))
    return np.concatenate([part[:_CLIP_FRAMES] for part in np.array_split(labelled, _JUDGED_CLIPS)])


def _outputs(bundle: Bundle, samples: Samples, rows: Rows) -> list[dict[str, float]]:
    """By the car's runtime, each with the history that it would have there."""
    pilot, outputs = Pilot(bundle), {}
    for row in np.unique(samples.windows(rows, bundle.manifest.history, 1)):
        if samples.starts[row]:
            pilot.reset()
        outputs[row] = pilot.tick(samples.pictures(row), samples.inputs(row))
    return [outputs[row] for row in rows]


def _table(bundle: Bundle, outputs: list[dict[str, float]]) -> NDArray[np.float64]:
    names = bundle.manifest.predicted
    return np.array([[each[name] for name in names] for each in outputs])


def _error(bundle: Bundle, outputs: list[dict[str, float]], labels: NDArray[np.float32]) -> float:
    """The RMSE of the likeliest path, or else of the first output."""
    if bundle.manifest.paths:
        return float(np.sqrt(np.nanmean(np.square([paths_in(each)[0].points_m.ravel() for each in outputs] - labels))))
    return float(_rms(_table(bundle, outputs) - labels)[0])


def _rms(differences: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.sqrt(np.mean(np.square(differences), axis=0)), np.float64)


def _noted(bundle: Bundle, **lineage: str) -> Bundle:
    return replace(bundle, manifest=bundle.manifest.model_copy(update={"lineage": bundle.manifest.lineage | lineage}))


@contextmanager
def _quietly() -> Iterator[None]:
    """The quantiser advises fusing the graph first, which torch's exporter has done."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
