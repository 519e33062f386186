"""An embedding of each frame, by which moments that look alike are found."""

import inspect
import math
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from pipelines.analysers import MODEL, Analyse, Analyser, Settings
from pipelines.hub import fetch
from pipelines.layers.rows import Row
from pipelines.layers.video import Video
from vehiclelogger.errors import FleetloopError

_PATCHES = 128


class Embedder:
    """Any of transformers' vision transformers that has a class token and can take a picture of any shape."""

    def __init__(self, folder: Path) -> None:
        import torch
        import transformers

        transformers.logging.disable_progress_bar()
        model = transformers.AutoModel.from_pretrained(
            folder, use_safetensors=True, dtype=torch.float32, trust_remote_code=False
        )
        self._processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        self._model = getattr(model, "vision_model", model).eval().requires_grad_(False)
        self._model.to("cuda" if torch.cuda.is_available() else "cpu")
        self._patch_px = int(self._model.config.patch_size)
        # DINOv2 always stretches its positions to fit. Most others have to be asked.
        self._options = dict.fromkeys(
            {"interpolate_pos_encoding"} & {*inspect.signature(self._model.forward).parameters}, True
        )

    def embed(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Of length 1. The model sees all of the picture, where its own crop would lose the roadside."""
        height, width, _ = pixels.shape
        columns, rows = (max(round(side * math.sqrt(_PATCHES / height / width)), 1) for side in (width, height))
        small = cv2.resize(pixels, (columns * self._patch_px, rows * self._patch_px), interpolation=cv2.INTER_AREA)
        inputs = self._processor(
            images=small, do_resize=False, do_center_crop=False, input_data_format="channels_last", return_tensors="pt"
        )
        output = self._model(inputs["pixel_values"].to(self._model.device), **self._options)
        tokens = output.last_hidden_state[0].cpu().numpy()
        # The class token says what kind of scene it is, and the patches tell one stretch of a road from the next.
        return _unit(_unit(tokens[0]) + _unit(tokens[-rows * columns :].mean(axis=0)))


def start(settings: Settings) -> Analyse:
    folder = fetch(name := str(settings[MODEL]))
    try:
        embedder = Embedder(folder)
        embedder.embed(np.zeros((90, 160, 3), np.uint8))
    except Exception as error:  # Each family of models has its own ways to fail.
        raise FleetloopError(
            f"{name} cannot embed pictures ({' '.join(str(error).split())[:200]}). Choose a vision transformer, such "
            f"as {ANALYSER.settings[MODEL]}."
        ) from error

    def analyse(video: Video) -> Iterator[Row]:
        for frame in video.frames(float(settings["rate_hz"])):
            yield Row(frame.index, vector=embedder.embed(frame.pixels))

    return analyse


def _unit(vector: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(vector / max(float(np.linalg.norm(vector)), 1e-9), np.float32)


ANALYSER = Analyser(
    name="similar",
    version=1,
    about="Describes how each frame looks, to find moments like it, to rate novelty and to thin datasets.",
    start=start,
    settings={MODEL: "facebook/dinov2-small", "rate_hz": 1},
)
