"""Shadow mode: the model sees the camera and its outputs are recorded. Nothing is sent to the car."""

import logging
import queue
import threading
from collections.abc import Callable

import numpy as np

from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.driving.store import StoredModel
from vehiclelogger.runs.h264 import is_keyframe
from vehiclelogger.runs.messages import SHADOW_PREFIX, EncodedPicture, Event, Picture, Samples
from vehiclelogger.runs.video import VideoDecoder

logger = logging.getLogger(__name__)

_BACKLOG = 10


class Shadow:
    """A model that cannot keep up skips frames, unless it `sees_every_frame` of a car that can wait for it."""

    def __init__(self, model: StoredModel, *, sees_every_frame: bool) -> None:
        self.version = model.version
        self._pilot = Pilot(Bundle.open(model.path))
        self._sees_every_frame = sees_every_frame
        self._queue: queue.Queue[Picture | EncodedPicture | None] = queue.Queue(_BACKLOG)
        self._needs_keyframe = True
        self._thread: threading.Thread | None = None

    def start(self, write: Callable[[Samples], None], note: Callable[[Event], None]) -> None:
        self._thread = threading.Thread(target=self._run, args=(write, note), name="shadow", daemon=True)
        self._thread.start()

    def offer(self, picture: Picture | EncodedPicture) -> None:
        if picture.camera != self._pilot.camera:
            return
        if self._needs_keyframe and isinstance(picture, EncodedPicture) and not is_keyframe(picture.data):
            return
        try:
            self._queue.put(picture, block=self._sees_every_frame)
            self._needs_keyframe = False
        except queue.Full:
            self._needs_keyframe = True

    def stop(self) -> None:
        assert self._thread is not None
        self._queue.put(None)
        self._thread.join()

    def _run(self, write: Callable[[Samples], None], note: Callable[[Event], None]) -> None:
        decoder = VideoDecoder()
        pictures = iter(self._queue.get, None)
        for picture in pictures:
            try:
                frame = picture.frame if isinstance(picture, Picture) else decoder.decode(picture.data)
                if frame is None or not (self._sees_every_frame or self._queue.empty()):
                    continue
                outputs = self._pilot.step(picture.time_ns, frame)
            except Exception as error:  # The model is the least trusted part of the car, and the recording goes on.
                logger.error("Model %d stopped: %s", self.version, error)
                note(Event(picture.time_ns, "model", f"Model {self.version} stopped: {error}"))
                for _ in pictures:
                    pass
                return
            time_ns, stamp_ns = np.array([picture.time_ns]), np.array([picture.stamp_ns])
            for name, value in outputs.items():
                write(Samples(SHADOW_PREFIX + name, picture.clock, time_ns, stamp_ns, np.array([value])))
