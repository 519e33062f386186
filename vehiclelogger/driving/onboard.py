"""The models, and the autopilot of a car that allows one, for the length of a run."""

import logging
import math
import threading
from collections.abc import Callable
from contextlib import ExitStack

from vehiclelogger.driving.attention_feed import AttentionFeed
from vehiclelogger.driving.autopilot import Autopilot
from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.driving.control_log import control_messages
from vehiclelogger.driving.engaging import running_autopilot, why_not
from vehiclelogger.driving.runner import Moment
from vehiclelogger.driving.safety import TICK_NS, Pedals, Wish
from vehiclelogger.driving.seat import Occupant, Prediction, Seat
from vehiclelogger.driving.store import Lineup, StoredModel
from vehiclelogger.driving.tally import Tally
from vehiclelogger.driving.tuning import Trial
from vehiclelogger.errors import FleetloopError
from vehiclelogger.recording.car import Car
from vehiclelogger.recording.monitor import AUTO_STEERING, Monitor
from vehiclelogger.runs.manifest import ModelRecord
from vehiclelogger.runs.messages import BESIDE_PREFIX, SHADOW_PREFIX, EncodedPicture, Message, Picture
from vehiclelogger.runs.tables import stream_of
from vehiclelogger.units import NS_PER_S

logger = logging.getLogger(__name__)

_ARMING_S = 2.0


class Onboard:
    """Nothing that goes wrong here keeps the run from being recorded: it ends up in `problems`."""

    def __init__(self, lineup: Lineup, car: Car, monitor: Monitor) -> None:
        self.autopilot: Autopilot | None = None
        self.current: Seat | None = None
        self.attention: AttentionFeed | None = None
        self.seats: list[Seat] = []
        self.veto = "Actuation was not allowed when this run began. Begin another."
        """Why the model cannot be armed at any time in this run."""
        self._car, self._monitor = car, monitor
        self._problems: list[str] = []
        self._tallies: list[Tally] = []
        self._driving = self._admit(lineup.current, SHADOW_PREFIX)
        self._beside = self._admit(lineup.beside, BESIDE_PREFIX)
        self._write: Callable[[Message], None] | None = None
        self._frames = dict.fromkeys(self._driving.cameras, (0, 0)) if self._driving else {}
        """The arrival and the stamp of the newest, by camera."""
        self._logging, self._running = threading.Lock(), ExitStack()

    @property
    def version(self) -> int | None:
        return self._driving.model.version if self._driving else None

    def start(self, write: Callable[[Message], None]) -> None:
        self._write = write
        for occupant in filter(None, (self._driving, self._beside)):
            is_current = occupant is self._driving
            self.seats.append(seat := Seat(occupant, self._car, write, self._steer if is_current else None))
            self._running.callback(seat.runner.close)
            if is_current:
                self.current, self.attention = seat, AttentionFeed(seat)
                self._running.callback(self.attention.close)
        if self._car.allows_actuation:
            try:
                self.autopilot = self._running.enter_context(running_autopilot(self._car))
            except FleetloopError as error:
                self.veto = str(error)
                self._complain(f"The car cannot be armed: {error}")
            else:
                self.veto = why_not(self._driving, self._car, self.autopilot.actuation)
                if self.veto:
                    logger.warning("%s", self.veto)
        self._running.enter_context(self._monitor.listening(self._observe))

    def stop(self) -> None:
        """The autopilot lets go before anything else is wound up."""
        self._running.close()
        self._write_log()
        with self._logging:
            self._write = None

    def arm(self, trial: Trial | None = None) -> None:
        """Let the model steer, or a test, or say why not."""
        if self.autopilot is None or (self.veto and trial is None):
            raise FleetloopError(self.veto)
        request = self.autopilot.arm(trial)
        try:
            objection = request.result(_ARMING_S)
        except TimeoutError:
            self.disarm()
            objection = "the logger stalled"
        if objection:
            raise FleetloopError(f"Not armed: {objection}.")

    def disarm(self) -> None:
        if self.autopilot:
            self.autopilot.disarm()

    def records(self) -> tuple[ModelRecord, ...]:
        return tuple(tally.record() for tally in self._tallies)

    def problems(self) -> list[str]:
        return [*self._problems, *(seat.problem for seat in self.seats if seat.problem)]

    def tend(self) -> None:
        """Call it several times a second."""
        self._write_log()
        if self.attention:
            self.attention.tend()

    def _write_log(self) -> None:
        """The control loop never waits for the disk, so its ticks are fetched from it."""
        with self._logging:
            if self.autopilot is None or self._write is None:
                return
            ticks = [self.autopilot.log.popleft() for _ in range(len(self.autopilot.log))]
            for tick in ticks:
                if self._driving and not tick.is_test:
                    tally, sensed = self._driving.tally, tick.sensed
                    if tick.command:
                        tally.steered(TICK_NS / NS_PER_S, sensed.speed_mps, tick.target_rad - sensed.angle_rad)
                    elif tick.change == "takeover":
                        tally.count_takeover()
            for message in control_messages(ticks, by_torque=self.autopilot.actuator.takes == "torque"):
                self._write(message)

    def _admit(self, model: StoredModel | None, prefix: str) -> Occupant | None:
        if model is None:
            return None
        self._tallies.append(tally := Tally(model.version))
        try:
            return Occupant(model, Bundle.open(model.path).manifest, tally, prefix)
        except FleetloopError as error:
            tally.count_fault()
            self._complain(f"Recording without model {model.version}: {error}")
            return None

    def _complain(self, problem: str) -> None:
        logger.error("%s", problem)
        self._problems.append(problem)

    def _observe(self, message: Message) -> None:
        """The one place where a model's inputs are gathered. It runs in the sources' threads."""
        stream, is_picture = stream_of(message), isinstance(message, Picture | EncodedPicture)
        seats = [seat for seat in self.seats if stream in seat.streams]
        if isinstance(message, Picture | EncodedPicture):
            self._note_frame(message)
        for seat in seats:
            seat.runner.offer(message, self._moment() if is_picture else None)
        if self.current in seats and self.attention and (runner := self.attention.runner):
            runner.offer(message)
        if is_picture and self._car.keeps_own_time:
            self._write_log()
            for seat in seats:
                seat.runner.settle()

    def _note_frame(self, picture: Picture | EncodedPicture) -> None:
        """Each of the model's cameras must be fresh, and one that repeats its stamp is stuck."""
        frames = self._frames
        if self.autopilot and picture.camera in frames and picture.stamp_ns != frames[picture.camera][1]:
            frames[picture.camera] = picture.time_ns, picture.stamp_ns
            self.autopilot.camera_ns = min(time_ns for time_ns, _ in frames.values())

    def _moment(self) -> Moment:
        values = self._monitor.values()
        is_automated = values.get(AUTO_STEERING) or (self.autopilot and self.autopilot.is_engaged)
        return Moment(
            values.get("speed", values.get("gps_speed", 0.0)), None if is_automated else values.get("steering")
        )

    def _steer(self, prediction: Prediction) -> None:
        """The only way from a model to the autopilot. One that is vetoed has no wish, and so can never engage."""
        if self.autopilot and not self.veto:
            outputs = prediction.outputs
            angle_rad = outputs["steering"] if all(map(math.isfinite, outputs.values())) else math.nan
            pedals = Pedals(outputs.get("throttle", 0.0), outputs.get("brake", 0.0))
            self.autopilot.wish = Wish(prediction.time_ns, angle_rad, pedals)
