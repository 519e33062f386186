#!/usr/bin/env python3
"""The `fleetloop` command, for use in a checkout."""

from fleet.cli import main

if __name__ == "__main__":
    main()
