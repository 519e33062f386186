"""What is worth doing before a command loads its libraries."""

import importlib
import sys


def load_python_can_without_mf4() -> None:
    """Where python-can finds asammdf, it loads it with pandas and SymPy: a second, and 100 MB that a car lacks.

    Our MF4 importer calls asammdf itself, so nothing needs that part of python-can.
    """
    if "asammdf" not in sys.modules:
        sys.modules["asammdf"] = None  # type: ignore[assignment]  # The documented way to make an import fail.
        try:
            importlib.import_module("can")
        finally:
            del sys.modules["asammdf"]
