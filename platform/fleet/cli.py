"""The `fleetloop` command. A car's install has it too, so nothing of the platform's is imported at the top."""

import os
import sys
from importlib.util import find_spec


def main() -> None:
    if find_spec("django") is None:
        sys.exit("This install has only the car's part. For the platform: pip install 'fleetloop[platform]'")
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "fleet.settings")
    from fleet.commands import run

    run(sys.argv[1:])
