"""CPU from socket to disk: four saturated buses, each from its own talker, over a VLAN on a veth pair."""

import json
import subprocess

from tests.benchmarks import Result


def can_capture(scratch):
    from tests.support.netns import isolated_python

    def measure(side, per_packet):
        command = isolated_python("-m", "tests.benchmarks._capture", side, per_packet, scratch / f"{side}{per_packet}")
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    cases = {size: {side: measure(side, size) for side in ("ours", "baseline")} for size in (1, 16)}
    assert all(case["ours"]["lost"] == 0 for case in cases.values()), cases
    size, worse = min(cases.items(), key=lambda item: item[1]["baseline"]["cpu_us"] / item[1]["ours"]["cpu_us"])
    details = {"frames_per_packet": size, "cases": cases}
    return Result(worse["ours"]["cpu_us"], worse["baseline"]["cpu_us"], "µs of CPU a frame", False, 4, details)


BENCHMARKS = {"can-capture": can_capture}
