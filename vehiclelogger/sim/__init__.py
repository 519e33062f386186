"""A simulated car and its world, behind the same sources that hardware uses."""

from vehiclelogger.sim.camera import Pinhole
from vehiclelogger.sim.car import SimulatedCar
from vehiclelogger.sim.clocks import SensorClock, SensorClocks
from vehiclelogger.sim.record import record_drive
from vehiclelogger.sim.scoring import DrivingScore, always_straight, closed_loop
from vehiclelogger.sim.specification import simulated_profile

__all__ = [
    "DrivingScore",
    "Pinhole",
    "SensorClock",
    "SensorClocks",
    "SimulatedCar",
    "always_straight",
    "closed_loop",
    "record_drive",
    "simulated_profile",
]
