"""A quick stand-in for the four stages. Its argument is a folder through which a test steers and watches it."""

import json
import os
import sys
import time
from pathlib import Path

control = Path(sys.argv[1])
with (control / "pids").open("a") as pids:
    print(os.getpid(), file=pids)
with Path("progress.jsonl").open("a") as progress:
    for step, loss in ((10, 0.5), (20, 0.25)):
        print(json.dumps({"stage": "train", "done": step, "total": 40, "metrics": {"loss": loss}}), file=progress)
while (control / "hold").exists():
    time.sleep(0.02)
if (control / "refuse").exists():
    Path("failure.json").write_text(json.dumps({"stage": "train", "message": "The frames are black. Clean the lens."}))
    sys.exit(1)
if (control / "outage").exists():
    Path("failure.json").write_text(json.dumps({"stage": "train", "message": "The store is down.", "outage": True}))
    sys.exit(1)
if (control / "crash").exists():
    raise ZeroDivisionError("no samples")
Path("model.bundle").write_bytes(Path("dataset.json").read_bytes())
Path("weights.safetensors").write_bytes(b"weights")
check = {"name": "beats_straight", "outcome": "passed", "summary": "It steers.", "figures": {"rmse": 0.1}}
Path("gate.json").write_text(json.dumps({"checks": [check]}))
