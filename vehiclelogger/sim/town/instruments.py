"""What our car knows of itself in a town, apart from its pictures."""

from vehiclelogger.errors import FleetloopError
from vehiclelogger.navigation.route import Route
from vehiclelogger.sim.chance import generator
from vehiclelogger.sim.receiver import Receiver
from vehiclelogger.sim.town.traffic import TICK_S
from vehiclelogger.sim.town.world import TICK_NS, TownWorld
from vehiclelogger.sim.vehicle import CarState

_SCALE_ERROR, _STEERING_OFFSET_RAD = 0.02, 0.035
_SPEED_NOISE_MPS, _STEERING_NOISE_RAD = 0.02, 0.002
RATES_HZ = (5, 10, 20)


def picture_period_ns(rate_hz: float) -> int:
    if rate_hz not in RATES_HZ:
        raise FleetloopError(f"The town cannot give {rate_hz} pictures a second. Ask for 20, 10 or 5.")
    return round(1 / (rate_hz * TICK_S)) * TICK_NS


class Instruments:
    """The wheels are never quite the stated size, nor is the steering's sensor quite centred."""

    def __init__(self, world: TownWorld) -> None:
        self._world, self._random = world, generator(world.seed, "instruments")
        self.receiver = Receiver(world.seed)
        self.speed_scale = 1 + self._random.uniform(-_SCALE_ERROR, _SCALE_ERROR)
        self.steering_offset_rad = self._random.uniform(-_STEERING_OFFSET_RAD, _STEERING_OFFSET_RAD)

    def readings(self) -> CarState:
        pose, speed_mps, steering_rad, throttle, brake = self._world.car
        speed_noise, steering_noise = self._random.standard_normal(2).tolist()
        # A wheel that stands gives no pulses, and so no noise.
        speed_mps = speed_mps and max(0.0, speed_mps * self.speed_scale + _SPEED_NOISE_MPS * speed_noise)
        steering_rad += self.steering_offset_rad + _STEERING_NOISE_RAD * steering_noise
        return CarState(pose, speed_mps, steering_rad, throttle, brake)

    def route(self, first_leg: int, last_leg: int) -> Route:
        return Route.through(*self.receiver.places_deg(self._world.journey.centre_line(first_leg, last_leg)).T)
