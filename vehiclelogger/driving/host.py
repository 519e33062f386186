"""The program in which a model runs, apart from the logger. `process.py` starts it."""

import os
import pickle
import socket
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.driving.process import Duty, Question
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.messages import Picture
from vehiclelogger.runs.video import VideoDecoder, from_rgb


class _Model:
    def __init__(self, duty: Duty) -> None:
        self._pilot = Pilot(Bundle.open(duty.bundle), provider=duty.provider)
        self._decoders: dict[str, VideoDecoder] = defaultdict(VideoDecoder)

    def answer(self, question: Question) -> object:
        """None where the forward camera's picture could not be decoded."""
        pictures = {picture.camera: picture for picture in self._pictures(question)}
        for message in (*question.messages, *pictures.values()):
            self._pilot.observe(message)
        forward = pictures.get(self._pilot.camera)
        return forward and self._pilot.step(forward.time_ns, forward.frame)

    def _pictures(self, question: Question) -> Iterator[Picture]:
        for camera, (time_ns, content) in question.cameras.items():
            decode = self._decoders[camera].decode
            frame = [decode(data) for data in content][-1] if isinstance(content, list) else from_rgb(content)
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
            model = _Model(pickle.load(logger))
            say(None)
            while True:
                say(model.answer(pickle.load(logger)))
        except FleetloopError as error:
            say(FleetloopError(str(error)))


if __name__ == "__main__":
    main()
