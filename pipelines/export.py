"""Turns trained weights into a bundle, and proves that the car's runtime computes the same."""

import io
import warnings
from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from pipelines.params import TrainParams
from pipelines.prepare import Prepared
from pipelines.quantise import quantise_if_harmless
from pipelines.training.network import Network, to_inputs, to_pictures
from vehiclelogger import __version__
from vehiclelogger.driving.bundle import FEATURES, PIXELS, Bundle, BundleManifest, Inputs, ModelSpec
from vehiclelogger.driving.preprocess import Pixels
from vehiclelogger.driving.runtime import Pilot

_OPSET = 17
_SAMPLES, _LARGEST_SAMPLE_SIGNAL = 4, 9.0


class _Graph(nn.Module):
    def __init__(self, network: Network, compute: Callable[..., tuple[Tensor, ...]]) -> None:
        super().__init__()
        self.network, self._compute = network, compute

    def forward(self, *sources: Tensor) -> tuple[Tensor, ...]:
        return self._compute(*sources)


@torch.no_grad()
def export(
    prepared: Prepared, params: TrainParams, weights: dict[str, Tensor], lineage: dict[str, str], *, int8: bool = False
) -> Bundle:
    spec = prepared.spec
    # The trained weights replace all others, so there is nothing to download.
    network = Network(prepared.recipe, params.model_copy(update={"weights": None}), spec)
    network.load_state_dict(weights)
    encoder = _Graph(network, lambda pixels: (network.encode(to_pictures(pixels)),)).eval()

    def decide(features: Tensor, *others: Tensor) -> tuple[Tensor, ...]:
        return network.head(features, to_inputs(dict(zip(network.head_inputs, others, strict=True)))).unbind(1)

    head = _Graph(network, decide).eval()

    samples, sample_inputs = _made_up(spec)
    pixels, given = torch.from_numpy(samples), {name: torch.from_numpy(each) for name, each in sample_inputs.items()}
    windows = (torch.arange(_SAMPLES)[:, None] + torch.arange(1 - spec.history, 1)).clamp(min=0)
    features = network.encode_all(to_pictures(pixels), to_inputs(given))[windows]
    fed, names = {FEATURES: features, **{name: given[name] for name in network.head_inputs}}, spec.predicted
    making = {"fleetloop": __version__, "torch": torch.__version__, "seed": str(params.seed), "precision": "fp32"}
    manifest = BundleManifest(
        **dict(spec),
        expected=tuple(dict(zip(names, row, strict=True)) for row in network.head(features, to_inputs(given)).tolist()),
        lineage=making | lineage,
    )
    graphs = _onnx(encoder, {PIXELS: pixels}, [FEATURES]), _onnx(head, fed, names)
    bundle = Bundle(manifest, *graphs, samples, sample_inputs)
    Pilot(bundle).verify()
    # Only labels can show that quantising is harmless.
    if int8 and not prepared.recipe.self_supervision:
        return quantise_if_harmless(bundle, prepared.train, prepared.validation)
    return bundle


def _made_up(spec: ModelSpec) -> tuple[Pixels, Inputs]:
    """Smooth noise for pictures. A bundle goes to cars and cannot be erased, so it holds nothing that was recorded."""
    chance = np.random.default_rng(0)

    def pictures(shape: tuple[int, ...]) -> Pixels:
        coarse = chance.integers(256, size=(_SAMPLES, 4, 8, shape[2]), dtype=np.uint8)
        return np.array([cv2.resize(each, shape[1::-1]) for each in coarse], np.uint8).reshape(-1, *shape)

    numbers = np.linspace([0], [_LARGEST_SAMPLE_SIGNAL], _SAMPLES, dtype=np.float32)
    blanks = spec.blank_inputs().items()
    inputs: Inputs = {name: numbers if name in spec.signals else pictures(blank.shape) for name, blank in blanks}
    return pictures(spec.preprocessing.shape), inputs


def _onnx(graph: nn.Module, examples: dict[str, Tensor], results: list[str]) -> bytes:
    out = io.BytesIO()
    with warnings.catch_warnings():
        # Tracing is deprecated, but it is ten times as quick as its successor and torch's version is pinned.
        warnings.simplefilter("ignore", DeprecationWarning)
        # A recurrent layer checks its sizes in Python, and they never change: the car runs one sample at a time.
        warnings.filterwarnings("ignore", "Converting a tensor to a Python boolean", module="torch.nn.modules.rnn")
        warnings.filterwarnings("ignore", "Exporting a model to ONNX with a batch_size other than 1")
        torch.onnx.export(
            graph,
            tuple(example[:1] for example in examples.values()),
            out,  # type: ignore[arg-type]
            input_names=list(examples),
            output_names=results,
            opset_version=_OPSET,
            dynamo=False,
        )
    return out.getvalue()
