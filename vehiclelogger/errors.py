"""The errors that users are meant to read."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class FleetloopError(Exception):
    """A fault that the user can mend. Its message is one line that names the cause and the cure."""


def first_problem(error: "ValidationError") -> str:
    """Say in one line where a document is wrong, and how."""
    problem = error.errors()[0]
    place = ".".join(str(part) for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message


def without_credentials(text: str) -> str:
    """Libraries quote addresses in their errors, and a camera's address holds its password."""
    return re.sub(r"://\S*@", "://", text)
