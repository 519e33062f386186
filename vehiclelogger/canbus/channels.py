"""The names that tools give to buses."""

import re


def bus_number(channel: str | int | None) -> int:
    """`can0`, `vcan0` and `0` all name bus 0, and so does a channel that ends in no number."""
    digits = re.search(r"\d+$", str(channel))
    return int(digits.group()) if digits else 0
