"""Runs a bundle on ONNX Runtime, a camera frame at a time."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager

import av
import numpy as np
import onnxruntime
from numpy.typing import NDArray

from vehiclelogger.driving.bundle import FEATURES, FLOAT_TOLERANCE, PIXELS, Bundle
from vehiclelogger.driving.preprocess import Pixels, Preprocessor, Ticker
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.reader import Run

_LOG_ONLY_FATAL = 4


class Pilot:
    """A model and its memory of the last few ticks."""

    def __init__(self, bundle: Bundle, threads: int = 1) -> None:
        self.bundle = bundle
        manifest = bundle.manifest
        with _running():
            self._encoder, self._head = _session(bundle.encoder, threads), _session(bundle.head, threads)
        self._preprocess = Preprocessor(manifest.preprocessing, manifest.camera)
        self._names = [output.name for output in manifest.outputs]
        self._features: NDArray[np.float32] | None = None
        self._outputs: dict[str, float] = {}
        self._ticker = Ticker(manifest.rate_hz)

    @property
    def camera(self) -> str:
        """The name of the camera whose frames it needs."""
        return self.bundle.manifest.camera.name

    def reset(self) -> None:
        self._features = None
        self._ticker = Ticker(self.bundle.manifest.rate_hz)

    def step(self, time_ns: int, frame: av.VideoFrame) -> dict[str, float]:
        """The outputs by name. Call it for every frame: between the model's ticks it repeats the last ones."""
        if self._ticker.follows_gap(time_ns):
            self.reset()
        if self._ticker.ticks(time_ns) or self._features is None:
            self._outputs = self.tick(self._preprocess(frame))
        return dict(self._outputs)

    def follow(self, run: Run, *span_ns: int) -> Iterator[tuple[int, dict[str, float]]]:
        """Step through a run from a reset, or from a start to an end. A run's only camera may have any name."""
        self.reset()
        for picture in run.pictures(self.camera if len(run.manifest.cameras) > 1 else None, *span_ns):
            yield picture.time_ns, self.step(picture.time_ns, picture.frame)

    def verify(self) -> None:
        """Check that this machine computes what training did. It leaves the pilot reset."""
        manifest = self.bundle.manifest
        self.reset()
        try:
            for pixels, expected in zip(self.bundle.samples, manifest.expected, strict=True):
                for name, value in self.tick(pixels).items():
                    if not math.isclose(value, expected[name], rel_tol=FLOAT_TOLERANCE, abs_tol=manifest.tolerance):
                        raise FleetloopError(
                            f"The model gives {name} {value:.4f} for a sample that should give {expected[name]:.4f}. "
                            "Export it again, or upgrade ONNX Runtime."
                        )
        finally:
            self.reset()

    def tick(self, pixels: Pixels) -> dict[str, float]:
        """The outputs after one more preprocessed picture."""
        with _running():
            (features,) = self._encoder.run(None, {PIXELS: pixels[np.newaxis]})
            newest = features[:, np.newaxis]
            if self._features is None:  # With no past, the first picture stands in for it.
                self._features = newest.repeat(self.bundle.manifest.history, axis=1)
            else:
                self._features = np.concatenate([self._features[:, 1:], newest], axis=1)
            values = self._head.run(self._names, {FEATURES: self._features})
            return {name: float(value.item()) for name, value in zip(self._names, values, strict=True)}


def predict_run(bundle: Bundle, run: Run) -> Iterator[tuple[int, dict[str, float]]]:
    """The run time and the model's outputs for every camera frame."""
    pilot = Pilot(bundle)
    pilot.verify()
    return pilot.follow(run)


def _session(graph: bytes, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _LOG_ONLY_FATAL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.load_model_format", "ONNX")
    # A graph can name files that hold its weights. No file lies under this path, so such a graph fails to load.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"], enable_fallback=False)


@contextmanager
def _running() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        cause = " ".join(str(error).split())[:300]
        raise FleetloopError(f"The model cannot run ({cause}). Export it again, or upgrade ONNX Runtime.") from error
