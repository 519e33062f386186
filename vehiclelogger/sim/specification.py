"""The simulated car's profile, which is also where its physics gets its dimensions."""

from functools import cache
from pathlib import Path

from vehiclelogger.profile import Profile
from vehiclelogger.sim.vehicle import Bicycle

PROFILE_PATH = Path(__file__).with_name("profile.toml")
ACTUATION_PATH = PROFILE_PATH.with_name("actuation.toml")
BUS = "chassis"
CAMERA = "front"


@cache
def simulated_profile() -> Profile:
    return Profile.load(PROFILE_PATH)


def simulated_bicycle() -> Bicycle:
    vehicle = simulated_profile().vehicle
    assert vehicle.wheelbase_m is not None
    assert vehicle.steering_ratio is not None
    return Bicycle(vehicle.wheelbase_m, vehicle.steering_ratio)
