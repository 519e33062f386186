"""Runs a bundle on ONNX Runtime, a camera frame at a time."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager

import av
import numpy as np
import onnxruntime
from numpy.typing import NDArray

from vehiclelogger.driving.bundle import FEATURES, FLOAT_TOLERANCE, PIXELS, SPEED, Bundle, Inputs
from vehiclelogger.driving.preprocess import Pixels, Preprocessor, Ticker
from vehiclelogger.driving.senses import RecordedSenses, Senses, Sensing
from vehiclelogger.errors import FleetloopError
from vehiclelogger.navigation.following import follow
from vehiclelogger.navigation.paths import paths_in
from vehiclelogger.runs.messages import Message
from vehiclelogger.runs.reader import Run

_LOG_ONLY_FATAL = 4


class Pilot:
    """A model and its memory of the last few ticks."""

    def __init__(self, bundle: Bundle, threads: int = 1, provider: str = "CPUExecutionProvider") -> None:
        check_provider(provider)
        self.bundle = bundle
        manifest = bundle.manifest
        with _running():
            self._encoder, self._head = (_session(graph, threads, provider) for graph in (bundle.encoder, bundle.head))
        self._preprocess = Preprocessor(manifest.preprocessing, manifest.camera)
        self._names = manifest.predicted
        self._head_inputs = [each.name for each in self._head.get_inputs() if each.name != FEATURES]
        self._senses = Senses(manifest)
        self._features: NDArray[np.float32] | None = None
        self._outputs: dict[str, float] = {}
        self._ticker = Ticker(manifest.rate_hz)

    @property
    def camera(self) -> str:
        """The name of the camera whose frames it needs."""
        return self.bundle.manifest.camera.name

    @property
    def streams(self) -> frozenset[str]:
        """The other streams whose messages it needs."""
        return self.bundle.manifest.streams

    def reset(self) -> None:
        """Forget the ticks so far. The route stays."""
        self._features = None
        self._ticker = Ticker(self.bundle.manifest.rate_hz)

    def observe(self, message: Message) -> None:
        """Take note of a signal, a fix, a route or another camera's picture, for the steps to come."""
        self._senses.observe(message)

    def step(self, time_ns: int, frame: av.VideoFrame, senses: Sensing | None = None) -> dict[str, float]:
        """The outputs by name. Call it for every frame: between the model's ticks it repeats the last ones.

        A recording's `senses` take the place of what it has observed.
        """
        if self._ticker.follows_gap(time_ns):
            self.reset()
        if self._ticker.ticks(time_ns) or self._features is None:
            self._outputs = self.tick(self._preprocess(frame), (senses or self._senses).at(time_ns))
        return dict(self._outputs)

    def follow(self, run: Run, *span_ns: int) -> Iterator[tuple[int, dict[str, float]]]:
        """Step through a run from a reset, or from a start to an end. A run's only camera may have any name."""
        self.reset()
        senses = RecordedSenses(self.bundle.manifest, run, *span_ns)
        for picture in run.pictures(self.camera if len(run.manifest.cameras) > 1 else None, *span_ns):
            yield picture.time_ns, self.step(picture.time_ns, picture.frame, senses)

    def verify(self) -> None:
        """Check that this machine computes what training did. It leaves the pilot reset."""
        manifest = self.bundle.manifest
        self.reset()
        try:
            for sample, expected in zip(self.bundle.each_sample(), manifest.expected, strict=True):
                outputs = self.tick(*sample)
                for name, value in expected.items():
                    if not math.isclose(outputs[name], value, rel_tol=FLOAT_TOLERANCE, abs_tol=manifest.tolerance):
                        raise FleetloopError(
                            f"The model gives {name} {outputs[name]:.4f} for a sample that should give {value:.4f}. "
                            "Export it again, or upgrade ONNX Runtime."
                        )
        finally:
            self.reset()

    def tick(self, pixels: Pixels, inputs: Inputs | None = None) -> dict[str, float]:
        """The outputs after one more preprocessed picture. Without `inputs`, the car lacks them all."""
        inputs = inputs or self.bundle.manifest.blank_inputs()
        pictures = [pixels, *(inputs[camera.stream] for camera in self.bundle.manifest.other_cameras)]
        with _running():
            newest = np.hstack([self.encode(each) for each in pictures])[:, None]
            if self._features is None:  # With no past, the first picture stands in for it.
                self._features = newest.repeat(self.bundle.manifest.history, axis=1)
            else:
                self._features = np.concatenate([self._features[:, 1:], newest], axis=1)
        return self.decide(self._features, inputs)

    def encode(self, pixels: NDArray[np.generic]) -> NDArray[np.float32]:
        """One preprocessed picture's features, as (1, feature). It remembers nothing."""
        with _running():
            return np.asarray(self._encoder.run(None, {PIXELS: pixels[np.newaxis]})[0])

    def decide(self, features: NDArray[np.float32], inputs: Inputs) -> dict[str, float]:
        """The outputs for features as (1, history, feature), with each camera's in turn and the forward one's first."""
        with _running():
            feed = {name: inputs[name][np.newaxis] for name in self._head_inputs}
            values = self._head.run(self._names, {FEATURES: features, **feed})
            outputs = {name: float(value.item()) for name, value in zip(self._names, values, strict=True)}
        if paths := self.bundle.manifest.paths:
            return follow(paths_in(outputs)[0], float(inputs[SPEED][0]), paths.chassis) | outputs
        return outputs


def check_provider(provider: str) -> None:
    """ONNX Runtime would only warn of one that it lacks, and run on the processor."""
    if provider not in (available := onnxruntime.get_available_providers()):
        raise FleetloopError(
            f"This ONNX Runtime has no {provider}. "
            f"Install a build that has, or set model.provider to one of {', '.join(available)}."
        )


def predict_run(bundle: Bundle, run: Run) -> Iterator[tuple[int, dict[str, float]]]:
    """The run time and the model's outputs for every camera frame."""
    pilot = Pilot(bundle)
    pilot.verify()
    return pilot.follow(run)


def _session(graph: bytes, threads: int, provider: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _LOG_ONLY_FATAL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.load_model_format", "ONNX")
    # A graph can name files that hold its weights. No file lies under this path, so such a graph fails to load.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    return onnxruntime.InferenceSession(graph, options, providers=[provider], enable_fallback=False)


@contextmanager
def _running() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        cause = " ".join(str(error).split())[:300]
        raise FleetloopError(f"The model cannot run ({cause}). Export it again, or upgrade ONNX Runtime.") from error
