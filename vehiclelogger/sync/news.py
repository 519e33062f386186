"""What a car tells the platform only when it changes: a check-in comes every few seconds, often on a metered link."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from pydantic import ValidationError

from vehiclelogger.calibration import history
from vehiclelogger.doctor.findings import Finding
from vehiclelogger.errors import FleetloopError, without_credentials
from vehiclelogger.home import CarHome
from vehiclelogger.runs.header import load_document, save_document
from vehiclelogger.sync.protocol import MAX_FINDINGS, MAX_LINE, CalibrationSummary, Check, Checkup, Report


def one_line(text: str) -> str:
    """An error's text, made fit to leave the car."""
    return " ".join(without_credentials(text).replace("\0", "").split())[:MAX_LINE]


def save_checkup(home: CarHome, findings: Sequence[Finding]) -> None:
    checks = [Check(check=one_line(each.check), verdict=each.verdict, text=one_line(each.text)) for each in findings]
    save_document(Checkup(at=datetime.now(UTC), findings=checks[:MAX_FINDINGS]), home.checkup)


class News:
    def __init__(self, home: CarHome) -> None:
        self._home = home
        self._checkup: Checkup | None = None
        self._calibration: CalibrationSummary | None = None

    def checkup(self) -> Checkup | None:
        with suppress(FleetloopError):  # `doctor` has not run yet.
            if (checkup := load_document(Checkup, self._home.checkup)) != self._checkup:
                return checkup
        return None

    def calibration(self) -> CalibrationSummary | None:
        with suppress(FleetloopError, ValidationError):  # The recorder tells the driver of a damaged one.
            if calibration := history.current(self._home):
                summary = CalibrationSummary(
                    measured_on=calibration.measured_on,
                    cameras=list(calibration.cameras),
                    steering_offset_rad=calibration.steering_offset_rad,
                )
                return summary if summary != self._calibration else None
        return None

    def was_sent(self, report: Report) -> None:
        self._checkup = report.checkup or self._checkup
        self._calibration = report.calibration or self._calibration
