"""What must hold before a car has an autopilot at all, and before a model may use it."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from cantools.database.can import Database

from vehiclelogger.driving.actuation import Actuation
from vehiclelogger.driving.actuator import Actuator
from vehiclelogger.driving.autopilot import HUNG_S, Autopilot
from vehiclelogger.driving.safety import TICK_NS
from vehiclelogger.driving.seat import Occupant
from vehiclelogger.driving.wires import Wires
from vehiclelogger.errors import FleetloopError
from vehiclelogger.recording.car import Car
from vehiclelogger.runs.signals import load_databases
from vehiclelogger.sources.plugins import find_factory
from vehiclelogger.units import NS_PER_S

_SLOWEST_HZ = 10


def load_equipment(car: Car) -> tuple[Actuation, Actuator, dict[str, Database]]:
    """All that an autopilot needs, checked. No bus is opened."""
    assert car.actuation is not None
    actuation = Actuation.load(car.actuation, car.profile, car.dbc_files)
    databases = load_databases(car.manifest.vehicle, car.dbc_files.__getitem__)
    return actuation, _load_actuator(actuation, databases[actuation.bus]), databases


@contextmanager
def running_autopilot(car: Car) -> Iterator[Autopilot]:
    """Disarmed at first, and again at the end."""
    actuation, actuator, databases = load_equipment(car)
    autopilot = Autopilot(actuation, actuator, Wires(actuation, car.profile, databases), car.clock)
    with closing(autopilot), (car.ticking or _ticking_in_real_time)(autopilot):
        yield autopilot


def why_not(occupant: Occupant | None, car: Car, actuation: Actuation) -> str:
    """Why this model may not drive this car, or nothing."""
    if occupant is None:
        return "The car has no model. Roll one out to it, or try the actuator with `vehiclelogger tune`."
    model, units, manifest = f"Model {occupant.model.version}", occupant.units, occupant.manifest
    if not occupant.model.may_drive:
        return f"{model} is approved for shadow mode only. Roll out one that may drive."
    if units.get("steering") != "rad":
        return f"{model} gives no steering angle in radians. Train it on runs with a true angle."
    if manifest.rate_hz < _SLOWEST_HZ:
        return f"{model} looks too seldom to drive. Train it at {_SLOWEST_HZ} frames a second or more."
    if actuation.pedals == "model" and not {"throttle", "brake"} <= units.keys():
        return f'{model} works no pedals. Set pedals to "cruise" or "driver" in {car.actuation}.'
    if any(section.tsn_stream is not None for name, section in car.profile.camera.items() if name in occupant.cameras):
        return "Pictures over TSN come in batches, too late to drive by. Connect the model's camera directly."
    return ""


def _load_actuator(actuation: Actuation, database: Database) -> Actuator:
    try:
        actuator = find_factory(actuation.actuator)(database)
    except Exception as error:  # The user's code may raise anything.
        cause = f"{type(error).__name__}: {error}"
        raise FleetloopError(f"The actuator cannot be loaded ({cause}). Name it as FILE.py:CLASS.") from error
    if not isinstance(actuator, Actuator) or actuator.takes not in ("angle", "torque"):
        raise FleetloopError("The actuator must derive from driving.actuator.Actuator, and take an angle or a torque.")
    if actuation.pedals != "driver" and not actuator.works_pedals:
        raise FleetloopError('The actuator works no pedals. Set pedals = "driver".')
    return actuator


@contextmanager
def _ticking_in_real_time(autopilot: Autopilot) -> Iterator[None]:
    is_over = threading.Event()

    def run() -> None:
        due_ns = time.monotonic_ns()
        while not is_over.wait((due_ns - time.monotonic_ns()) / NS_PER_S):
            autopilot.tick()
            # Ticks that were missed are not made up for in a burst.
            due_ns = max(due_ns + TICK_NS, time.monotonic_ns())

    thread = threading.Thread(target=run, name="autopilot", daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join(HUNG_S)
