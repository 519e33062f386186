import argparse
import importlib
import json
import pkgutil
import sys
import tempfile
from pathlib import Path

from tests import benchmarks

known = {}
for module in pkgutil.iter_modules(benchmarks.__path__):
    if not module.name.startswith("_"):
        known |= importlib.import_module(f"{benchmarks.__name__}.{module.name}").BENCHMARKS

parser = argparse.ArgumentParser(prog="./dev bench", description="Measure Fleetloop beside the best alternative.")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(known)}; all by default")
parser.add_argument("--json", action="store_true", help="print a JSON object for each benchmark")
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(known):
    parser.error(f"no benchmark {', '.join(unknown)}; choose from {', '.join(known)}")

for name in arguments.names or known:
    try:
        with tempfile.TemporaryDirectory() as scratch:
            result = known[name](Path(scratch))
    except benchmarks.NotRunError as error:
        print(f"{name} was not run: {error}.", file=sys.stderr)
        continue
    if arguments.json:
        line = {"name": name, "ours": result.ours, "baseline": result.baseline, "ratio": result.ratio}
        print(json.dumps(line | {"unit": result.unit, "target": result.target} | result.details), flush=True)
    else:
        figures = f"{result.ours:.4g} against {result.baseline:.4g} {result.unit}"
        print(f"{name:20} {result.ratio:6.2f}x (target {result.target:g}x)  {figures}", flush=True)
