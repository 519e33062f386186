"""Finds the servers that pip cannot install."""

import shutil
import subprocess
import sys
from pathlib import Path

from vehiclelogger.errors import FleetloopError
from vehiclelogger.files import Lock, make_folder

GARAGE = "garage"
VALKEY = "valkey-server"

_PACKAGES = {GARAGE: "garage>=2,<3", VALKEY: "valkey-server"}
_INSTALLERS = ("micromamba", "mamba", "conda")


def find_program(name: str, folder: Path) -> Path:
    """The program on PATH; failing that, conda-forge's, installed under `folder` at the first call."""
    if found := shutil.which(name):
        return Path(found).absolute()
    prefix = folder / name
    make_folder(folder)
    with Lock(folder):
        # A conda environment cannot be moved into place, so a mark tells a whole one from an interrupted one.
        if not (mark := prefix / "installed").exists():
            _install(name, prefix)
            mark.touch()
    return prefix / "bin" / name


def _install(name: str, prefix: Path) -> None:
    installer = next(filter(None, map(shutil.which, _INSTALLERS)), None)
    if installer is None:
        raise FleetloopError(
            f"{name} is not on PATH. Install it, or install micromamba, mamba or conda and Fleetloop will fetch it."
        )
    print(f"Installing {name} from conda-forge into {prefix}", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    log = prefix.with_suffix(".log")
    command = [installer, "create", "--yes", "--prefix", str(prefix), "--override-channels", "--channel", "conda-forge"]
    with log.open("wb") as output:
        result = subprocess.run([*command, _PACKAGES[name]], stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    if result.returncode:
        raise FleetloopError(f"{name} could not be installed from conda-forge. See {log}, or put it on PATH yourself.")
