"""A simulated town: junctions, lights, pedestrians and traffic, an expert who drives there, and a driving score."""

from vehiclelogger.sim.town.animation import Animation
from vehiclelogger.sim.town.referee import RouteScore, summarise
from vehiclelogger.sim.town.render import three_cameras, town_camera
from vehiclelogger.sim.town.scene import Town, record_town
from vehiclelogger.sim.town.trial import drive_route, drive_routes

__all__ = [
    "Animation",
    "RouteScore",
    "Town",
    "drive_route",
    "drive_routes",
    "record_town",
    "summarise",
    "three_cameras",
    "town_camera",
]
