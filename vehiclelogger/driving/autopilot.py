"""The control loop: the buses, the controller, the safety machine and the actuator, one tick at a time."""

import math
import threading
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from typing import Literal, NamedTuple

from vehiclelogger.driving import safety
from vehiclelogger.driving.actuation import Actuation
from vehiclelogger.driving.actuator import Actuator
from vehiclelogger.driving.controller import CruiseControl, SteeringController, Terms
from vehiclelogger.driving.safety import TICK_NS, Command, Inputs, Pedals, Sensed, State, Switch, Wish
from vehiclelogger.driving.tuning import Trial
from vehiclelogger.driving.wires import Wires
from vehiclelogger.errors import FleetloopError
from vehiclelogger.sources.base import Clock
from vehiclelogger.units import NS_PER_S

HUNG_S = 1.0
"""After this long a tick is not waited for, so that the run can still be closed."""

_TICK_S = TICK_NS / NS_PER_S
_RESTING_BRAKE = 0.02
"""A model's pedal is never quite at zero, and any brake cuts the throttle."""
_LONGEST_LOG = 60 * NS_PER_S // TICK_NS


class Tick(NamedTuple):
    time_ns: int
    command: Command | None
    target_rad: float
    sensed: Sensed
    terms: Terms
    is_test: bool
    change: Literal["engaged", "takeover", "released"] | None
    objection: str


class _Request(NamedTuple):
    trial: Trial | None
    objection: Future[str]


class _Test(NamedTuple):
    trial: Trial
    start_ns: int
    centre_rad: float

    def wish(self, now_ns: int) -> Wish:
        return Wish(now_ns, self.centre_rad + self.trial.angle_at((now_ns - self.start_ns) / NS_PER_S))

    def is_over(self, now_ns: int) -> bool:
        return (now_ns - self.start_ns) / NS_PER_S >= self.trial.seconds


class Autopilot:
    """Its owner calls `tick` every 10 ms. Other threads leave it what they have, and never wait for it."""

    def __init__(self, actuation: Actuation, actuator: Actuator, wires: Wires, clock: Clock) -> None:
        self.state = State()
        self.let_go_because = ""
        self.camera_ns = 0
        self.wish = Wish(0, 0.0)
        """The model's latest."""
        self.log: deque[Tick] = deque(maxlen=_LONGEST_LOG)
        self.actuation, self.actuator = actuation, actuator
        self._wires, self._clock = wires, clock
        self._limits = actuation.limits.in_si()
        self._steering = SteeringController(actuation.pid.gains(for_angle=actuator.takes == "angle"))
        self._cruise = CruiseControl()
        self._requests: deque[_Request | Literal["disarm"]] = deque()
        self._test: _Test | None = None
        self._ticking, self._is_closed = threading.Lock(), False

    @property
    def is_engaged(self) -> bool:
        """A loop that hangs, as in a faulty plug-in, sends nothing, and will let go if it ever comes back."""
        state = self.state
        return state.command is not None and self._clock() - state.time_ns <= safety.SILENCE_NS

    @property
    def is_testing(self) -> bool:
        return self.is_engaged and self._test is not None

    def arm(self, trial: Trial | None = None) -> Future[str]:
        """The next tick engages, or gives its objection and forgets the request."""
        request = _Request(trial, Future())
        self._requests.append(request)
        return request.objection

    def disarm(self) -> None:
        self._requests.append("disarm")

    def tick(self) -> None:
        with self._ticking:
            if not self._is_closed:
                self._tick()

    def close(self) -> None:
        self._is_closed = True
        self.disarm()
        if self._ticking.acquire(timeout=HUNG_S):
            self._tick()
            self._ticking.release()
        self._wires.close()

    def _tick(self) -> None:
        requests = [self._requests.popleft() for _ in range(len(self._requests))]
        armings = [each for each in requests if each != "disarm"]
        switch: Switch = "disarm" if "disarm" in requests else "arm" if armings else None
        # What other threads leave is read before the clock, so that none of it lies in the future.
        camera_ns, wish, now_ns = self.camera_ns, self.wish, self._clock()
        before = after = self.state
        sensed = Sensed(0, math.nan, math.nan, "")
        try:
            sensed = self._wires.sense(now_ns)
            if not before.command:
                self._start_afresh(armings[0].trial if armings else None, now_ns, sensed)
            if self._test:
                camera_ns, wish = now_ns, self._test.wish(now_ns)
                switch = "end test" if self._test.is_over(now_ns) else switch
            proposal = self._proposal(before.command, wish, sensed)
            after = safety.step(before, Inputs(now_ns, switch, sensed, camera_ns, wish, proposal), self._limits)
            self._send(before.command, after.command, now_ns)
        except Exception as error:  # A bus or the user's plug-in may raise anything, and all of it means letting go.
            if before.command or after.command:
                with suppress(Exception):  # Where even this fails, the car lets go for want of commands.
                    self._wires.send(self.actuator.frames(None))
            after = State(now_ns, None, f"the actuator or its bus failed ({error})")
        self.state = after
        if before.command:
            self.let_go_because = after.objection
        change, terms, is_test = _change(before, after, sensed), self._steering.terms, self._test is not None
        self.log.append(Tick(now_ns, after.command, wish.angle_rad, sensed, terms, is_test, change, after.objection))
        for request in armings:
            request.objection.set_result("it is armed already" if before.command else after.objection)

    def _start_afresh(self, trial: Trial | None, now_ns: int, sensed: Sensed) -> None:
        self._steering.reset()
        self._cruise = CruiseControl()
        self._test = _Test(trial, now_ns, sensed.angle_rad) if trial else None

    def _proposal(self, last: Command | None, wish: Wish, sensed: Sensed) -> Command:
        pedals = None if self._test else self._pedals(wish, sensed)
        if self.actuator.takes == "angle":
            return Command(self._steering.step(wish.angle_rad, sensed.angle_rad, _TICK_S), 0.0, pedals)
        # The torque chases the angle that the safety machine has let through, so the limits of angle and rate hold.
        allowed_rad = last.angle_rad if last else sensed.angle_rad
        return Command(wish.angle_rad, self._steering.step(allowed_rad, sensed.angle_rad, _TICK_S), pedals)

    def _pedals(self, wish: Wish, sensed: Sensed) -> Pedals | None:
        if self.actuation.pedals == "cruise":
            return self._cruise.step(self.actuation.cruise_mps, sensed.speed_mps, _TICK_S)
        if self.actuation.pedals == "model" and wish.pedals:
            return wish.pedals._replace(brake=0.0) if wish.pedals.brake < _RESTING_BRAKE else wish.pedals
        return None

    def _send(self, last: Command | None, command: Command | None, decided_ns: int) -> None:
        if (last is None) != (command is None):
            self._wires.send(self.actuator.frames(None))
        if command:
            frames = list(self.actuator.frames(command))
            if self._clock() - decided_ns > safety.SILENCE_NS:
                raise FleetloopError("the command was stale before it could be sent")
            self._wires.send(frames)


def _change(before: State, after: State, sensed: Sensed) -> Literal["engaged", "takeover", "released"] | None:
    if bool(before.command) == bool(after.command):
        return None
    return "engaged" if after.command else "takeover" if sensed.override else "released"
