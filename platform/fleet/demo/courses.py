"""What the demo's cars drive, and how their model is trained and tried, for each recipe that it shows."""

from collections.abc import Callable
from dataclasses import dataclass

from fleet.demo.trial import UNSEEN_TOWNS, Trial, drive_unseen_roads, drive_unseen_towns
from pipelines.params import DEMO_OVERRIDES
from vehiclelogger.driving.bundle import Bundle


@dataclass(frozen=True)
class Course:
    options: tuple[str, ...]
    """Of `vehiclelogger simulate`."""
    rounds: int
    """How many runs each car records to learn from."""
    minutes: float
    overrides: tuple[str, ...]
    trial: Callable[[Bundle], Trial]
    trial_words: str


COURSES = {
    "steering": Course(
        options=(),
        rounds=1,
        minutes=2.5,
        overrides=DEMO_OVERRIDES,
        trial=drive_unseen_roads,
        trial_words="steers for ten minutes at 50 km/h, on roads that it never saw",
    ),
    "waypoints": Course(
        options=("--town",),
        rounds=4,
        minutes=2,
        overrides=(
            "recipe=waypoints",
            "prepare.rate_hz=10",
            "train.epochs=16",
            "train.shift=0.13",
            "train.batch_size=48",
            # Minutes of driving cannot reach the gate's driving score. The trial says how far they get.
            "evaluate.town_routes=0",
        ),
        trial=drive_unseen_towns,
        trial_words=f"steers, speeds up and brakes along {len(UNSEEN_TOWNS)} routes, in towns that it never saw",
    ),
}
