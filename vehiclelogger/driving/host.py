"""The program in which a model runs, apart from the logger. `process.py` starts it."""

import os
import pickle
import socket
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import cv2

from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.driving.preprocess import Preprocessor
from vehiclelogger.driving.process import Duty, Question
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.driving.senses import Senses
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.messages import Picture
from vehiclelogger.runs.video import VideoDecoder, from_rgb

_OVERLAY_WIDTH = 640


class _Predictor:
    def __init__(self, bundle: Bundle, provider: str) -> None:
        self._pilot = Pilot(bundle, provider=provider)
        self.observe = self._pilot.observe

    def answer(self, picture: Picture) -> dict[str, float]:
        return self._pilot.step(picture.time_ns, picture.frame)


class _Explainer:
    """It sees too few frames to have a history, so it explains each as if the model had seen no other."""

    def __init__(self, bundle: Bundle) -> None:
        from vehiclelogger.driving.attention import Attention  # It loads onnx, which predicting can do without.

        self._attention, self._senses = Attention(bundle), Senses(bundle.manifest)
        self._preprocess = Preprocessor(bundle.manifest.preprocessing, bundle.manifest.camera)
        self.observe = self._senses.observe

    def answer(self, picture: Picture) -> bytes:
        tick = self._preprocess(picture.frame), self._senses.at(picture.time_ns)
        overlay = self._attention.explain(picture, [tick]).overlay()
        scale = min(_OVERLAY_WIDTH / overlay.shape[1], 1)
        small = cv2.resize(overlay, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        return cv2.imencode(".jpg", small[..., ::-1])[1].tobytes()


def _serve(hear: Callable[[], Any], say: Callable[[object], None]) -> None:
    duty: Duty = hear()
    bundle = Bundle.open(duty.bundle)
    model = _Predictor(bundle, duty.provider) if duty.task == "predict" else _Explainer(bundle)
    decoders: dict[str, VideoDecoder] = defaultdict(VideoDecoder)
    say(None)
    while True:
        question: Question = hear()
        pictures = {picture.camera: picture for picture in _pictures(question, decoders)}
        for message in (*question.messages, *pictures.values()):
            model.observe(message)
        forward = pictures.get(bundle.manifest.camera.name)
        say(model.answer(forward) if forward else None)


def _pictures(question: Question, decoders: dict[str, VideoDecoder]) -> Iterator[Picture]:
    for camera, (time_ns, content) in question.cameras.items():
        frame = (
            [decoders[camera].decode(data) for data in content][-1] if isinstance(content, list) else from_rgb(content)
        )
        if frame is not None:
            yield Picture(camera, "", time_ns, time_ns, frame)


def _end_with_the_logger() -> None:
    """Its end closes our input, even if it was killed, and even while the model hangs."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main() -> None:
    threading.Thread(target=_end_with_the_logger, daemon=True).start()
    with suppress(EOFError, ConnectionError), socket.socket(fileno=int(sys.argv[1])).makefile("rwb") as logger:

        def say(answer: object) -> None:
            pickle.dump(answer, logger)
            logger.flush()

        try:
            _serve(lambda: pickle.load(logger), say)
        except FleetloopError as error:
            say(FleetloopError(str(error)))


if __name__ == "__main__":
    main()
