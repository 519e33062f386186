"""Keeps the profile and the capture rules that the platform has signed for the car's group."""

from collections.abc import Callable
from pathlib import Path

from vehiclelogger.capture.rules import parse_rules
from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import write_atomically
from vehiclelogger.group_profile import GroupProfile, own_profile
from vehiclelogger.home import CarHome
from vehiclelogger.sync.trust import Orders


def take_settings(home: CarHome, orders: Orders) -> str:
    """Say what was refused, and why. What is refused leaves the one before it in force."""

    def check_profile(text: str) -> None:
        GroupProfile.parse(text).over(own_profile(home), actuates=home.actuation.exists())

    def check_rules(text: str) -> None:
        parse_rules(text.encode())

    problems = (
        _take(home.group_profile, orders.profile, check_profile, "The group's profile is refused."),
        _take(home.capture_rules, orders.capture_rules, check_rules, "The capture rules are refused."),
    )
    return " ".join(filter(None, problems))


def _take(path: Path, text: str | None, check: Callable[[str], None], refused: str) -> str:
    if text is None:
        path.unlink(missing_ok=True)
        return ""
    try:
        check(text)
    except FleetloopError as error:
        return f"{refused} {error}"
    if not path.exists() or path.read_bytes() != text.encode():
        write_atomically(path, text.encode())
    return ""
