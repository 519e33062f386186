"""How long work says where it stands."""

from collections.abc import Callable

Report = Callable[[int, int, dict[str, float]], None]
"""Takes the units done, their total, and any new metrics."""
