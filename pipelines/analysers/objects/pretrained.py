"""Any of transformers' models for detection or instance segmentation."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers.models.auto import modeling_auto as kinds

from pipelines.hardware import has_bf16
from pipelines.hub import fetch
from pipelines.layers.rows import Box
from vehiclelogger.errors import FleetloopError

_LOCAL: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
_BOX_FIGURES = 4
# Their classes compete with one for nothing, which drives scores towards 1. The others score each class alone.
_SOFTMAX_FAMILIES = ("detr", "yolos", "maskformer", "mask2former")


class PretrainedDetector:
    def __init__(self, name: str) -> None:
        folder = fetch(name)
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        try:
            self._model, self._processor = _load(folder)
        except Exception as error:  # Each family of models has its own ways to fail.
            cause = " ".join(str(error).split())[:200]
            raise FleetloopError(
                f"{name} cannot be loaded ({cause}). Choose a model for detection or instance segmentation that "
                "needs no code of its own."
            ) from error
        self._names: dict[int, str] = self._model.config.id2label
        self.labels = list(self._names.values())
        self.sure_score = 0.9 if self._model.config.model_type in _SOFTMAX_FAMILIES else 0.5
        self._bf16 = has_bf16(self._device)
        _fold_norms(self._model)
        if self._bf16:
            _to_bf16(self._model)
        self._model.to(self._device)

    @torch.inference_mode()
    def detect(self, pixels: NDArray[np.uint8], least_score: float) -> list[Box]:
        inputs = self._processor(images=[pixels], input_data_format="channels_last", return_tensors="pt")
        inputs["pixel_values"] = inputs["pixel_values"].contiguous(memory_format=torch.channels_last)
        with torch.autocast(self._device.type, torch.bfloat16, self._bf16):
            outputs = self._model(**inputs.to(self._device))
        for key, value in list(outputs.items()):
            if isinstance(value, Tensor) and value.is_floating_point():
                outputs[key] = value.float().cpu()
        wanted = {"threshold": least_score, "target_sizes": [pixels.shape[:2]]}
        if "pred_boxes" not in outputs:
            return self._around_masks(**self._processor.post_process_instance_segmentation(outputs, **wanted)[0])
        found = self._processor.post_process_object_detection(outputs, **wanted)[0]
        columns = (found[key].tolist() for key in ("labels", "boxes", "scores"))
        return [
            Box(self._names[label], x0, y0, x1, y1, score)
            for label, (x0, y0, x1, y1), score in zip(*columns, strict=True)
        ]

    def _around_masks(self, segmentation: Tensor | None, segments_info: list[dict[str, Any]]) -> list[Box]:
        boxes = []
        for segment in segments_info if segmentation is not None else []:
            rows, columns = np.nonzero(np.asarray(segmentation) == segment["id"])
            if len(rows):
                left, top, right, bottom = map(float, (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1))
                boxes.append(Box(self._names[int(segment["label_id"])], left, top, right, bottom, segment["score"]))
        return boxes


def _load(folder: Path) -> tuple[Any, Any]:
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    config = transformers.AutoConfig.from_pretrained(folder, **_LOCAL)
    family, architectures = config.model_type, config.architectures or ()
    families = {
        transformers.AutoModelForUniversalSegmentation: kinds.MODEL_FOR_UNIVERSAL_SEGMENTATION_MAPPING_NAMES,
        transformers.AutoModelForInstanceSegmentation: kinds.MODEL_FOR_INSTANCE_SEGMENTATION_MAPPING_NAMES,
    }
    segmenters = (auto for auto, names in families.items() if names.get(family) in architectures)
    model, report = next(segmenters, transformers.AutoModelForObjectDetection).from_pretrained(
        folder, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **_LOCAL
    )
    # They would be drawn at random, and the boxes with them.
    if missing := sorted(set(report["missing_keys"]) & set(dict(model.named_parameters()))):
        raise ValueError(f"its weights lack {missing[0]}")
    return model.eval().requires_grad_(False), transformers.AutoImageProcessor.from_pretrained(folder, **_LOCAL)


def _fold_norms(model: nn.Module) -> None:
    """Into the convolution before each. DETR and its kin leave them apart, which costs two more passes."""
    for parent in list(model.modules()):
        children = list(parent.named_children())
        for (_, convolution), (name, norm) in pairwise(children):
            if isinstance(convolution, nn.Conv2d) and type(norm).__name__.endswith("FrozenBatchNorm2d"):
                mean, variance, weight, bias = map(norm.get_buffer, ("running_mean", "running_var", "weight", "bias"))
                convolution.weight, convolution.bias = nn.utils.fuse_conv_bn_weights(
                    convolution.weight, convolution.bias, mean, variance, 1e-5, weight, bias
                )
                setattr(parent, name, nn.Identity())


def _to_bf16(model: nn.Module) -> None:
    """Once, and not for each frame. Boxes keep their precision: in bf16 an edge would move in steps of 3 pixels."""
    for parent in list(model.modules()):
        for name, layer in parent.named_children():
            if isinstance(layer, nn.Linear) and layer.out_features == _BOX_FIGURES:
                setattr(parent, name, _Exact(layer))
            elif isinstance(layer, nn.Conv2d) and layer.in_channels > 3:
                layer.weight.data = layer.weight.data.to(torch.bfloat16, memory_format=torch.channels_last)


class _Exact(nn.Module):
    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            result: Tensor = self.layer(features.float())
        return result
