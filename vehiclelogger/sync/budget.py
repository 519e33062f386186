"""The bytes that a car has uploaded on each day."""

from datetime import date
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from vehiclelogger.errors import FleetloopError
from vehiclelogger.runs.header import load_document, save_document

_DAYS_KEPT = 100


class Ledger(BaseModel):
    """It is kept by date, so that a clock which is wrong for a while neither wipes a day's count nor freezes it."""

    format_version: Literal[1] = 1
    sent: dict[date, int] = {}
    on_allowance: dict[date, int] = {}
    """The part that went by the clips' allowance."""

    @classmethod
    def load(cls, path: Path) -> "Ledger":
        try:
            return load_document(cls, path)
        except FleetloopError:
            return cls()

    def save(self, path: Path) -> None:
        save_document(self, path)

    def sent_in_month(self, day: date) -> int:
        return sum(size for when, size in self.sent.items() if (when.year, when.month) == (day.year, day.month))

    def adding(self, day: date, size: int, *, on_allowance: bool) -> "Ledger":
        def added(days: dict[date, int], size: int) -> dict[date, int]:
            return dict(list((days | {day: days.get(day, 0) + size}).items())[-_DAYS_KEPT:])

        return Ledger(sent=added(self.sent, size), on_allowance=added(self.on_allowance, size * on_allowance))
