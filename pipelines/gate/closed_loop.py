"""What the two closed-loop checks share: adding up drives, and the verdict on them."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from pipelines.gate.findings import found, not_run
from pipelines.gate.intervals import Estimate, ratio
from pipelines.outputs import Check
from vehiclelogger.sim.scoring import INTERVENTION_COST_S, DrivingScore

Drives = Sequence[DrivingScore]


def totals(drives: Drives) -> dict[str, Estimate]:
    drives = [drive for drive in drives if drive.seconds]
    seconds, each = np.array([drive.seconds for drive in drives]), range(len(drives))
    interventions = np.array([drive.interventions for drive in drives])
    left = ratio(seconds - INTERVENTION_COST_S * interventions, seconds, each)
    squared_jerk = np.average([drive.jerk_mps3**2 for drive in drives], weights=seconds)
    return {
        "autonomy": Estimate(
            max(left.value, 0), left.interval and (max(left.interval[0], 0), max(left.interval[1], 0))
        ),
        "interventions": Estimate(int(interventions.sum())),
        "seconds": Estimate(float(seconds.sum())),
        "lateral_error_m": ratio(seconds * [drive.mean_lateral_error_m for drive in drives], seconds, each),
        "jerk_mps3": Estimate(math.sqrt(squared_jerk)),
    }


def verdict(
    name: str, where: str, own: Drives, trivial: Mapping[str, Drives], in_service: Drives | None, min_autonomy: float
) -> Check:
    ours = totals(own)
    baselines = {f"{driver}_autonomy": totals(drives)["autonomy"] for driver, drives in trivial.items()}
    passed, best_trivial = ours["autonomy"].value >= min_autonomy, max(item.value for item in baselines.values())
    if passed and best_trivial >= min_autonomy:
        return not_run(name, f"Holding the wheel still is enough {where}, so that shows nothing. Test on bends.")
    summary = (
        f"In {ours['seconds'].value:,.0f} s {where} its autonomy is {ours['autonomy'].value:.0%}"
        + ("" if passed else f" and must be {min_autonomy:.0%}")
        + f" (interventions: {ours['interventions'].value:.0f}); holding the wheel still gives {best_trivial:.0%}. "
        f"Its mean lateral error is {ours['lateral_error_m'].value:.2f} m, and its jerk "
        f"{ours['jerk_mps3'].value:.1f} m/s³."
    )
    return found(name, passed, summary, ours | baselines, totals(in_service) if in_service else None)
