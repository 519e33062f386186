"""What a driver sees of the models, and can do to them."""

import math
from typing import TYPE_CHECKING, TypedDict

from vehiclelogger.driving.store import ModelStore
from vehiclelogger.driving.track_day import Standing, standings
from vehiclelogger.driving.tuning import Trial
from vehiclelogger.errors import FleetloopError
from vehiclelogger.home import CarHome
from vehiclelogger.recording.recorder import Recorder
from vehiclelogger.ui.arming import ArmingKey
from vehiclelogger.units import NS_PER_S

if TYPE_CHECKING:
    from vehiclelogger.driving.onboard import Onboard


class Arming(TypedDict):
    is_unlocked: bool
    is_engaged: bool
    is_testing: bool
    veto: str
    """Why the model cannot be armed in this run."""
    objection: str
    """Why it cannot be armed at this moment."""
    let_go_because: str


class Steering(TypedDict):
    version: int | None
    is_normalised: bool
    model: float | None
    wheel: float | None
    arming: Arming | None
    """None in a car without an autopilot."""


class Cockpit:
    def __init__(self, recorder: Recorder, home: CarHome) -> None:
        self.key = ArmingKey(home)
        self._recorder, self._models = recorder, ModelStore(home)

    def steering(self, key: str) -> Steering | None:
        """None unless a run is open with a model or an autopilot."""
        if (onboard := self._recorder.onboard) is None:
            return None
        car, seat, arming = self._recorder.car, onboard.current, None
        latest = seat.latest if seat and seat.is_comparable else None
        if autopilot := onboard.autopilot:
            arming = Arming(
                is_unlocked=self.key.fits(key),
                is_engaged=autopilot.is_engaged,
                is_testing=autopilot.is_testing,
                veto=onboard.veto,
                objection=autopilot.state.objection,
                let_go_because=autopilot.let_go_because,
            )
        wheel = self._recorder.monitor.values().get("steering", math.nan)
        return Steering(
            version=onboard.version,
            is_normalised=car.manifest.vehicle.steering_unit != "rad",
            model=latest.outputs["steering"] if latest and car.clock() - latest.time_ns < NS_PER_S else None,
            wheel=wheel if math.isfinite(wheel) else None,
            arming=arming,
        )

    def attention(self) -> bytes:
        onboard = self._recorder.onboard
        return onboard.attention.jpeg() if onboard and onboard.attention else b""

    def arm(self, key: str, trial: Trial | None) -> None:
        self.key.require(key)
        self._onboard().arm(trial)

    def disarm(self) -> None:
        """Anybody may, at any time."""
        if onboard := self._recorder.onboard:
            onboard.disarm()

    def standings(self) -> list[Standing]:
        """Only a car that has models to choose between reads its spool for them."""
        lineup = self._models.lineup()
        return standings(lineup, (run.header for run in self._recorder.spool.runs())) if lineup.preloaded else []

    def choose(self, version: int) -> None:
        self._models.choose(version)

    def _onboard(self) -> "Onboard":
        if not self._recorder.car.allows_actuation:
            raise FleetloopError("This car does not allow actuation. docs/actuation.md says how, for a closed course.")
        if (onboard := self._recorder.onboard) is None:
            raise FleetloopError("The car is armed only while it records. Begin a run with `vehiclelogger start`.")
        return onboard
