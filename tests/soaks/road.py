"""`python -m tests.soaks.road`: the default recipe, trained on one stretch of a real road and scored on the next."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from pipelines.gate import measure
from tests.benchmarks.training import imported
from vehiclelogger.driving.bundle import Bundle

SEEDS, SHIFTS_PX = (0, 1, 2), (12, 24)

with tempfile.TemporaryDirectory() as folder:
    scratch, results = Path(folder), []
    os.environ["FLEETLOOP_HOME"] = str(scratch / "home")
    imported(scratch, "train")
    test = imported(scratch, "validation")
    for seed in SEEDS:
        started_s, bundle = time.monotonic(), scratch / f"{seed}.bundle"
        options = ["--train", scratch / "train", "--out", bundle, "--set", f"train.seed={seed}"]
        subprocess.run([sys.executable, "-m", "pipelines", "train", *options], check=True, capture_output=True)
        seconds = time.monotonic() - started_s
        results.append(result := measure(Bundle.open(bundle), test, shifts_px=SHIFTS_PX))
        shares = " and ".join(map(str, result.correction.values()))
        print(f"seed {seed}, {seconds:.0f} s: RMSE {result.rmse}, correction {shares}", flush=True)

rmse = median(result.rmse.value for result in results)
corrections = [median(result.correction[shift].value for result in results) for shift in SHIFTS_PX]
print(f"median: RMSE {rmse:.3f}, correction {corrections[0]:.2f} and {corrections[1]:.2f}")
sys.exit(not (rmse <= 0.08 and all(0.7 <= correction <= 1.3 for correction in corrections)))
