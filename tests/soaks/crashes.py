"""`python -m tests.soaks.crashes`, as root: kills and power cuts at random moments of a recording."""

import argparse
import random
import sys
import tempfile
from pathlib import Path

from tests.support.crashes import cut_power, kill

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--kills", type=int, default=100)
parser.add_argument("--power-cuts", type=int, default=20)
parser.add_argument("--seed", type=int, default=0)
arguments = parser.parse_args()

moments, worst_s = random.Random(arguments.seed), 0
for crash, count in ((kill, arguments.kills), (cut_power, arguments.power_cuts)):
    losses = []
    for _ in range(count):
        with tempfile.TemporaryDirectory() as scratch:
            losses.append(crash(Path(scratch), moments.uniform(0, 3.5)))
    if losses:
        lost = f"{sum(losses) / count:.2f} s lost on average, {max(losses):.2f} s at most"
        print(f"{crash.__name__}: all {count} runs opened; {lost}")
        worst_s = max(worst_s, *losses)
sys.exit(worst_s > 1)
