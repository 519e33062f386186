"""Lets the demo's model drive."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from vehiclelogger.driving.bundle import Bundle
from vehiclelogger.driving.runtime import Pilot
from vehiclelogger.sim import DrivingScore, always_straight, closed_loop
from vehiclelogger.sim.town import drive_routes, summarise
from vehiclelogger.sim.town.expert import heedless
from vehiclelogger.sim.town.referee import tasks_in_words
from vehiclelogger.sim.town.trial import rate_for, score_route
from vehiclelogger.sim.town.world import TownWorld

UNSEEN_ROADS = (101, 102)
SECONDS_A_ROAD = 300
UNSEEN_TOWNS = range(101, 107)


@dataclass(frozen=True)
class Trial:
    verdict: str
    figures: dict[str, float]
    """Among them is `autonomy`, from 0 to 1."""


def drive_unseen_roads(bundle: Bundle) -> Trial:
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
    autonomy, interventions = fmean(score.autonomy for score in scores), sum(score.interventions for score in scores)
    straight = fmean(always_straight(seed=road, seconds=SECONDS_A_ROAD).autonomy for road in UNSEEN_ROADS)
    return Trial(
        f"Autonomy {autonomy:.0%} (interventions: {interventions}); always going straight scores {straight:.0%}",
        {"autonomy": autonomy, "interventions": interventions, "straight_autonomy": straight},
    )


def drive_unseen_towns(bundle: Bundle) -> Trial:
    """Nobody takes over in a town, so autonomy is the share of the way that the model got."""
    rate_hz = rate_for(bundle.manifest.rate_hz)
    figures = summarise(drive_routes(partial(Pilot, bundle), UNSEEN_TOWNS, processes=2, rate_hz=rate_hz))
    baseline = fmean(score_route(heedless, TownWorld(town)).driving_score for town in UNSEEN_TOWNS)
    return Trial(
        f"Driving score {figures['driving_score']:.0f}, with {figures['completion']:.0%} of the way completed; minding "
        f"nothing but a perfect map scores {baseline:.0f}. {tasks_in_words(figures)} "
        "A good score takes hours of driving: see docs/waypoints.md",
        {"autonomy": figures["completion"], **figures, "heedless_driving_score": baseline},
    )
