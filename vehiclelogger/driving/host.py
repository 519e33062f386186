"""The program in which a model runs, apart from the logger. `process.py` starts it."""

import os
import pickle
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import av

from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.driving.process import Duty, Question
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.video import VideoDecoder, from_rgb


def predict(pilot: Pilot, question: Question, frame: av.VideoFrame) -> dict[str, float]:
    return pilot.step(question.time_ns, frame)


def _load(duty: Duty) -> Callable[[Question, av.VideoFrame], object]:
    return partial(predict, Pilot(Bundle.open(duty.bundle), provider=duty.provider))


def _frame(question: Question, decoder: VideoDecoder) -> av.VideoFrame | None:
    if isinstance(question.picture, list):
        return [decoder.decode(data) for data in question.picture][-1]
    return from_rgb(question.picture)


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
            answer, decoder = _load(pickle.load(logger)), VideoDecoder()
            say(None)
            while True:
                question = pickle.load(logger)
                frame = _frame(question, decoder)
                say(None if frame is None else answer(question, frame))
        except FleetloopError as error:
            say(FleetloopError(str(error)))


if __name__ == "__main__":
    main()
