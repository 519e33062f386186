"""A town's light and weather."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from vehiclelogger.errors import FleetloopError
from vehiclelogger.sim.chance import generator
from vehiclelogger.sim.sky import Colour, Weather

Conditions = Literal["day", "night", "rain"]
CONDITIONS: tuple[Conditions, ...] = get_args(Conditions)


@dataclass(frozen=True, eq=False)
class Looks:
    conditions: Conditions
    weather: Weather
    """The sky is painted by this, and then dimmed."""
    sky_light: Colour
    light: Colour
    """On all that does not glow."""

    @classmethod
    def of(cls, seed: int, conditions: Conditions | None = None) -> "Looks":
        """Unless told, half of all seeds have day, a quarter night, and a quarter rain."""
        random, weather = generator(seed, "looks"), Weather.of(seed)
        conditions = conditions or (*CONDITIONS, "day")[seed % 4]
        if conditions not in CONDITIONS:
            raise FleetloopError(
                f"The town has no conditions called {conditions}. Choose from {', '.join(CONDITIONS)}."
            )
        strength = random.uniform(0.85, 1.15)
        if conditions == "night":
            return cls(
                conditions, weather, np.array([0.1, 0.12, 0.2]) * strength, np.array([0.27, 0.28, 0.36]) * strength
            )
        if conditions == "rain":
            zenith, haze = np.array([116.0, 124, 138]), np.array([176.0, 182, 190])
            weather = replace(weather, zenith=zenith, haze=haze, cloud_cover=0.7, visibility_m=random.uniform(110, 200))
            return cls(conditions, weather, np.full(3, 0.8 * strength), np.array([0.72, 0.75, 0.8]) * strength)
        return cls(conditions, weather, np.ones(3), weather.light * strength)

    @property
    def haze(self) -> Colour:
        return self.weather.haze * self.sky_light
