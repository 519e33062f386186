"""What some tests need of the machine. Elsewhere they skip without it; in CI they fail."""

import os
import shutil

import pytest


def lacking(reason):
    pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)


def require(*programs, root=False):
    if root and os.geteuid() != 0:
        lacking("needs root")
    for program in programs:
        if shutil.which(program) is None:
            lacking(f"needs {program}")
