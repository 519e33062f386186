"""Turns trained weights into a bundle, and proves that the car's runtime computes the same."""

import io
import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn

from pipelines.params import TrainParams
from pipelines.prepare import Prepared
from pipelines.quantise import quantise_if_harmless
from pipelines.training.network import Network, to_pictures
from vehiclelogger import __version__
from vehiclelogger.driving.bundle import FEATURES, PIXELS, Bundle, BundleManifest
from vehiclelogger.driving.runtime import Pilot

_OPSET = 17
_SAMPLES = 4


class _Graph(nn.Module):
    def __init__(self, network: Network, compute: Callable[[Tensor], tuple[Tensor, ...]]) -> None:
        super().__init__()
        self.network, self._compute = network, compute

    def forward(self, source: Tensor) -> tuple[Tensor, ...]:
        return self._compute(source)


@torch.no_grad()
def export(
    prepared: Prepared, params: TrainParams, weights: dict[str, Tensor], lineage: dict[str, str], *, int8: bool = False
) -> Bundle:
    spec = prepared.spec
    # The trained weights replace all others, so there is nothing to download.
    network = Network(prepared.recipe, params.model_copy(update={"weights": None}), spec)
    network.load_state_dict(weights)
    encoder = _Graph(network, lambda pixels: (network.encode(to_pictures(pixels)),)).eval()
    head = _Graph(network, lambda features: network.head(features).unbind(1)).eval()

    samples = prepared.train.spread(_SAMPLES)
    pixels = torch.from_numpy(samples)
    windows = (torch.arange(_SAMPLES)[:, None] + torch.arange(1 - spec.history, 1)).clamp(min=0)
    features = encoder(pixels)[0][windows]
    names = [output.name for output in spec.outputs]
    making = {"fleetloop": __version__, "torch": torch.__version__, "seed": str(params.seed), "precision": "fp32"}
    manifest = BundleManifest(
        **dict(spec),
        expected=tuple(dict(zip(names, row, strict=True)) for row in network.head(features).tolist()),
        lineage=making | lineage,
    )
    graphs = _onnx(encoder, pixels[:1], PIXELS, [FEATURES]), _onnx(head, features[:1], FEATURES, names)
    bundle = Bundle(manifest, *graphs, samples)
    Pilot(bundle).verify()
    return quantise_if_harmless(bundle, prepared.train, prepared.validation) if int8 else bundle


def _onnx(graph: nn.Module, example: Tensor, source: str, results: list[str]) -> bytes:
    out = io.BytesIO()
    with warnings.catch_warnings():
        # Tracing is deprecated, but it is ten times as quick as its successor and torch's version is pinned.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            graph,
            (example,),
            out,  # type: ignore[arg-type]
            input_names=[source],
            output_names=results,
            opset_version=_OPSET,
            dynamo=False,
        )
    return out.getvalue()
