"""Text that people type, made fit to keep."""

from typing import Annotated

from pydantic import StringConstraints

from vehiclelogger.errors import FleetloopError

MAX_NAME_LENGTH = 64
MAX_PROSE_LENGTH = 2000

Words = Annotated[str, StringConstraints(max_length=200, pattern=r"^[^\x00]*$")]
"""What an API operation may look up in the database."""


def clean_name(text: str, what: str, limit: int = MAX_NAME_LENGTH) -> str:
    """One line, with single spaces. `what` starts the refusal, as "A tag" does."""
    name = " ".join(text.split())
    if not 0 < len(name) <= limit or not name.isprintable():
        raise FleetloopError(f"{what} has 1 to {limit} printable characters. Choose another.")
    return name


def clean_prose(text: str, what: str) -> str:
    """A note or a reason, which may be empty or have several lines."""
    prose = text.replace("\r\n", "\n").strip()
    # PostgreSQL cannot store a NUL, nor UTF-8 half of a surrogate pair.
    if len(prose) > MAX_PROSE_LENGTH or any(letter == "\0" or "\ud800" <= letter <= "\udfff" for letter in prose):
        raise FleetloopError(f"{what} cannot be kept. Write at most {MAX_PROSE_LENGTH} characters of plain text.")
    return prose
