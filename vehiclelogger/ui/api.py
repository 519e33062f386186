"""The logger's actions by name, as the page and the command line call them."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict, Field

from vehiclelogger.doctor.findings import MAX_LISTENING_S
from vehiclelogger.driving.tuning import Shape, Trial
from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.messages import CAMERA_PREFIX
from vehiclelogger.status import LiveStatus, sensor_problems
from vehiclelogger.ui.cockpit import Cockpit
from vehiclelogger.ui.controls import Controls
from vehiclelogger.ui.navigation import choose_route, chosen_route
from vehiclelogger.ui.pairing import CODE_LIFE_S, PairedPhones, PairingCode
from vehiclelogger.ui.preview import Preview


class Arguments(BaseModel):
    """The body of any request."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    driver: str | None = None
    tag: str = ""
    code: str = ""
    camera: str = ""
    allowed: bool = True
    seconds: float = Field(default=0, ge=0, le=MAX_LISTENING_S)
    key: str = ""
    version: int = 0
    name: str = Field(default="", max_length=200)
    gpx: str | None = None
    shape: Shape | None = None
    degrees: float = Field(default=0, ge=0, le=180)
    period_s: float = Field(default=2, ge=0.2, le=20)

    @property
    def trial(self) -> Trial | None:
        return Trial(self.shape, math.radians(self.degrees), self.period_s) if self.shape else None


@dataclass(frozen=True)
class Action:
    perform: Callable[[Arguments], object]
    """It answers with a JPEG's bytes, or with anything that JSON holds."""
    is_for_phones: bool = True


class Api:
    def __init__(self, controls: Controls, preview: Preview) -> None:
        self.code, self.phones = PairingCode(), PairedPhones(controls.home)
        self.addresses: list[str] = []
        """Where the page is: first on this computer, and then on the car's network."""
        self.problems: list[str] = []
        self._controls, self._preview = controls, preview
        cockpit = Cockpit(controls.recorder, controls.home)
        self.actions = {
            ("GET", "status"): Action(self._status),
            ("POST", "preview"): Action(self._picture),
            ("POST", "start"): Action(lambda given: {"id": controls.start(given.driver)}),
            ("POST", "stop"): Action(lambda _: {"id": controls.stop()}),
            ("POST", "driver"): Action(lambda given: controls.name_driver(given.driver or "")),
            ("POST", "mark"): Action(lambda given: controls.mark(given.tag)),
            ("POST", "video"): Action(lambda given: controls.allow_video(given.allowed)),
            ("POST", "purge"): Action(lambda _: controls.purge()),
            ("POST", "steering"): Action(lambda given: cockpit.steering(given.key)),
            ("POST", "attention"): Action(lambda _: cockpit.attention()),
            ("POST", "arm"): Action(lambda given: cockpit.arm(given.key, given.trial)),
            ("POST", "disarm"): Action(lambda _: cockpit.disarm()),
            ("POST", "unlock"): Action(lambda given: {"key": cockpit.key.redeem(given.code)}),
            ("POST", "arming-code"): Action(
                lambda given: {"code": cockpit.key.issue_code(given.key), "minutes": CODE_LIFE_S // 60},
                is_for_phones=False,
            ),
            ("GET", "models"): Action(lambda _: cockpit.standings()),
            ("POST", "choose"): Action(lambda given: cockpit.choose(given.version)),
            ("GET", "route"): Action(lambda _: chosen_route(controls.recorder)),
            ("POST", "route"): Action(lambda given: choose_route(controls.recorder, given.name, given.gpx)),
            ("POST", "code"): Action(self._new_code, is_for_phones=False),
            ("POST", "examine"): Action(self._examine, is_for_phones=False),
        }

    def _status(self, _: Arguments) -> LiveStatus:
        status = self._controls.status(self.addresses)
        status["problems"] += self.problems
        return status

    def _picture(self, given: Arguments) -> bytes:
        is_known = CAMERA_PREFIX + given.camera in sensor_problems(self._controls.recorder)
        return self._preview.jpeg(given.camera) if is_known else b""

    def _new_code(self, _: Arguments) -> object:
        if len(self.addresses) < 2:
            raise FleetloopError(
                "The page is on this computer alone. Set `host` under [page] in the profile, and restart the logger."
            )
        return {"code": self.code.issue(), "address": self.addresses[-1], "minutes": CODE_LIFE_S // 60}

    def _examine(self, given: Arguments) -> object:
        from vehiclelogger.doctor.live import examine  # A logger may run for months without it.

        return examine(self._controls.recorder, given.seconds).model_dump()
