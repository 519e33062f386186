"""Lets the demo's model drive."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import cv2

from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.sim import DrivingScore, always_straight, closed_loop

UNSEEN_ROADS = (101, 102)
SECONDS_A_ROAD = 300


@dataclass(frozen=True)
class Trial:
    autonomy: float
    interventions: int
    straight_autonomy: float


def drive_unseen_roads(bundle_path: Path) -> Trial:
    bundle = Bundle.open(bundle_path)
    # On pictures this small, OpenCV's own threads double the work and save no time.
    cv2.setNumThreads(1)

    def drive(road: int) -> DrivingScore:
        pilot = Pilot(bundle)
        return closed_loop(
            lambda time_ns, frame: pilot.step(time_ns, frame)["steering"],
            seed=road,
            seconds=SECONDS_A_ROAD,
            rate_hz=bundle.manifest.rate_hz,
        )

    with ThreadPoolExecutor() as pool:
        scores = list(pool.map(drive, UNSEEN_ROADS))
    return Trial(
        autonomy=fmean(score.autonomy for score in scores),
        interventions=sum(score.interventions for score in scores),
        straight_autonomy=fmean(always_straight(seed=road, seconds=SECONDS_A_ROAD).autonomy for road in UNSEEN_ROADS),
    )
