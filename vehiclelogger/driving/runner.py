"""Keeps one model's process fed with the newest picture, and starts it again when it fails."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from av.video.reformatter import VideoReformatter

from vehiclelogger.driving.backlog import PictureBacklog
from vehiclelogger.driving.process import Duty, Footage, ModelProcess, Question
from vehiclelogger.runs.messages import EncodedPicture, Message, Picture
from vehiclelogger.runs.tables import stream_of
from vehiclelogger.runs.video import to_rgb
from vehiclelogger.units import NS_PER_S

LOWEST_PRIORITY = 19

_LOADING_S, _ANSWER_S = 300.0, 30.0
_FIRST_PAUSE_NS, _LONGEST_PAUSE_NS = NS_PER_S, 60 * NS_PER_S


class Moment(NamedTuple):
    """What the car did when a picture arrived."""

    speed_mps: float = 0.0
    drivers_steering: float | None = None
    """None unless the driver steers."""


class Answer(NamedTuple):
    picture: Picture | EncodedPicture
    moment: Moment
    content: object
    work_ns: int
    """By the clock on the wall, from question to answer."""


class ModelRunner:
    """`offer` never waits for the model. Both callbacks run in the runner's own thread."""

    def __init__(
        self,
        duty: Duty,
        camera: str,
        niceness: int,
        on_answer: Callable[[Answer], None],
        on_fault: Callable[[str], None],
        *,
        rest_ns: int = 0,
    ) -> None:
        self.process: ModelProcess | None = None
        self._duty, self._niceness, self._on_answer, self._on_fault = duty, niceness, on_answer, on_fault
        self._camera, self._rest_ns = camera, rest_ns
        self._backlogs: dict[str, PictureBacklog] = defaultdict(PictureBacklog)
        self._reformatters: dict[str, VideoReformatter] = defaultdict(VideoReformatter)
        self._latest: dict[str, Message] = {}
        self._unsent: dict[str, Message] = {}
        self._moment = Moment()
        self._changed = threading.Condition()
        self._is_busy = self._is_closed = False
        # Pauses go by the pictures' times, so that they are the same in a car that keeps its own time.
        self._newest_ns = self._resume_ns = self._failed_ns = self._pause_ns = 0
        self._thread = threading.Thread(target=self._run, name=f"model {duty.task}", daemon=True)
        self._thread.start()

    def offer(self, message: Message, moment: Moment | None = None) -> None:
        """A picture of the forward camera asks for an answer, and anything else goes along with the next."""
        with self._changed:
            if not isinstance(message, Picture | EncodedPicture):
                self._latest[stream_of(message)] = self._unsent[stream_of(message)] = message
                return
            self._backlogs[message.camera].offer(message)
            if message.camera == self._camera:
                self._newest_ns, self._moment = message.time_ns, moment or Moment()
                self._changed.notify_all()

    def latest(self) -> list[Message]:
        """Of each input that is no picture."""
        with self._changed:
            return list(self._latest.values())

    def settle(self) -> None:
        """Wait until what was offered is answered, or the model has failed."""
        with self._changed:
            self._changed.wait_for(lambda: self._is_closed or not (self._is_busy or self._has_work()))

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        if process := self.process:
            process.kill()
        self._thread.join()

    def _has_work(self) -> bool:
        return len(self._backlogs[self._camera]) > 0 and self._newest_ns >= self._resume_ns

    def _run(self) -> None:
        while self._wait_for_work():
            try:
                self._work()
            except Exception as error:  # The model is the least trusted part of the car, and the recording goes on.
                self._fail(error)
        self._end_process()

    def _wait_for_work(self) -> bool:
        with self._changed:
            self._is_busy = False
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._is_closed or self._has_work())
            self._is_busy = True
            return not self._is_closed

    def _work(self) -> None:
        if self.process is None:
            self.process = ModelProcess(self._niceness)
            if not self._is_closed:
                self.process.ask(self._duty, _LOADING_S)
            return
        with self._changed:
            taken = {camera: backlog.take() for camera, backlog in self._backlogs.items() if len(backlog)}
            messages, self._unsent, moment = list(self._unsent.values()), {}, self._moment
            self._resume_ns = self._newest_ns + self._rest_ns
        started_ns = time.monotonic_ns()
        question = Question({camera: self._footage(pictures) for camera, pictures in taken.items()}, messages)
        if (content := self.process.ask(question, _ANSWER_S)) is not None:
            self._on_answer(Answer(taken[self._camera][-1], moment, content, time.monotonic_ns() - started_ns))

    def _footage(self, pictures: list[Picture | EncodedPicture]) -> Footage:
        if isinstance(newest := pictures[-1], Picture):
            return Footage(newest.time_ns, to_rgb(newest.frame, self._reformatters[newest.camera]))
        return Footage(newest.time_ns, [each.data for each in pictures if isinstance(each, EncodedPicture)])

    def _fail(self, error: Exception) -> None:
        self._end_process()
        with self._changed:
            # The next process has seen neither the last keyframe nor the route.
            self._backlogs.clear()
            self._unsent = dict(self._latest)
            if self._newest_ns - self._failed_ns > self._pause_ns + _LONGEST_PAUSE_NS:
                self._pause_ns = 0
            self._pause_ns = min(max(_FIRST_PAUSE_NS, 2 * self._pause_ns), _LONGEST_PAUSE_NS)
            self._failed_ns, self._resume_ns = self._newest_ns, self._newest_ns + self._pause_ns
        if not self._is_closed:
            self._on_fault(f"{error} It starts again in {self._pause_ns // NS_PER_S} s.")

    def _end_process(self) -> None:
        process, self.process = self.process, None
        if process:
            process.close()
