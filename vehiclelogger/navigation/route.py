"""The way that the driver means to go: from a GPX file, or made afterwards from the track that was driven."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from foxglove_schemas_protobuf.GeoJSON_pb2 import GeoJSON
from google.protobuf.message import DecodeError
from numpy.typing import ArrayLike

from vehiclelogger.errors import FleetloopError
from vehiclelogger.navigation.earth import Floats, metres_per_degree, offsets_m, stations_m
from vehiclelogger.navigation.gpx import parse_gpx
from vehiclelogger.runs.messages import LOGGER_CLOCK, ROUTE_STREAM, Fix, Record
from vehiclelogger.runs.records import protobuf_schema

MAX_POINTS, MAX_LENGTH_M = 200_000, 2_000_000

_SCHEMA = protobuf_schema(GeoJSON)
# Both are more than half a lane, so that neither a change of lane nor a place within one shows.
_COARSENESS_M, _JITTER_M = 4.0, 2.5
_RUN_ON_M = 100.0


@dataclass(frozen=True, eq=False)
class Route:
    places_deg: Floats
    """(point, latitude and longitude), joined by straight lines."""

    @classmethod
    def through(cls, latitudes_deg: ArrayLike, longitudes_deg: ArrayLike) -> "Route":
        route = cls(np.column_stack([latitudes_deg, longitudes_deg]).astype(np.float64))
        if not (np.abs(route.places_deg) <= (90, 180)).all():
            raise FleetloopError("The route has a point that is not on the Earth. Export it again.")
        if len(route.places_deg) > MAX_POINTS or route.length_m > MAX_LENGTH_M:
            limits = f"{MAX_POINTS:,} points or {MAX_LENGTH_M // 1000:,} km"
            raise FleetloopError(f"The route has more than {limits}. Split it into stages.")
        if not route.length_m:
            raise FleetloopError(
                "The route has fewer than two places. Give a track or a route with a start and an end."
            )
        return route

    @classmethod
    def from_gpx(cls, text: str) -> "Route":
        """Its tracks, which planners draw along the roads; or else its routes, which may hold only the turns."""
        gpx = parse_gpx(text, "The route")
        points = list(gpx.walk(only_points=True)) or [point for route in gpx.routes for point in route.points]
        return cls.through([point.latitude for point in points], [point.longitude for point in points])

    @classmethod
    def driven(cls, fixes: Sequence[Fix]) -> "Route | None":
        """The corners of a track, each a little out of place. None if the car went nowhere.

        Nothing in it says when the car was where, or where it stood. It runs on past the end, which would be a stop.
        """
        places_deg = np.array([(fix.latitude_deg, fix.longitude_deg) for fix in fixes]).reshape(-1, 2)
        track_m = np.append(0, offsets_m(places_deg[:-1], places_deg[1:]).cumsum())
        flat_m = np.column_stack([track_m.real, track_m.imag]).astype(np.float32)
        if np.abs(track_m).max() < 4 * _COARSENESS_M:
            return None
        rows = {point.tobytes(): row for row, point in enumerate(flat_m)}
        corners_deg = places_deg[[rows[point.tobytes()] for point in cv2.approxPolyDP(flat_m, _COARSENESS_M, False)]]
        before, last = corners_deg[-2:]
        beyond = last + ((last - before + 180) % 360 - 180) * _RUN_ON_M / max(abs(offsets_m(before, last)), 1)
        corners_deg = np.vstack([corners_deg, beyond])
        chance = np.random.default_rng(np.frombuffer(places_deg[0].tobytes(), np.uint32))
        jitter_deg = chance.uniform(-_JITTER_M, _JITTER_M, corners_deg.shape) / metres_per_degree(corners_deg)
        moved_deg = corners_deg + jitter_deg
        return cls(np.column_stack([moved_deg[:, 0], (moved_deg[:, 1] + 180) % 360 - 180]))

    @classmethod
    def of(cls, record: Record) -> "Route | None":
        """What a record of the route stream says: None where the driver cleared the route."""
        try:
            line = json.loads(GeoJSON.FromString(record.data).geojson)["coordinates"]
            return cls.through(*np.array(line, np.float64).T[1::-1]) if line else None
        except (DecodeError, ValueError, KeyError, TypeError) as error:
            raise FleetloopError(f"The stream {ROUTE_STREAM} holds no GeoJSON line ({error}). Rename it.") from error

    @cached_property
    def stations_m(self) -> Floats:
        return stations_m(self.places_deg)

    @property
    def length_m(self) -> float:
        return float(self.stations_m[-1])

    def every(self, step_m: float) -> Floats:
        """Evenly spaced places from its start to its end."""
        return self.places_at(np.linspace(0, self.length_m, int(self.length_m / step_m) + 2))

    def places_at(self, stations: Floats) -> Floats:
        """Across the date line, longitudes go on past 180."""
        columns = np.unwrap(self.places_deg, period=360, axis=0).T
        return np.column_stack([np.interp(stations, self.stations_m, column) for column in columns])

    def record(self, time_ns: int) -> Record:
        """The message that makes this the route from now on."""
        return _record(time_ns, self.places_deg[:, ::-1].round(7).tolist())


def no_route(time_ns: int) -> Record:
    return _record(time_ns, [])


def _record(time_ns: int, line: list[list[float]]) -> Record:
    message = GeoJSON(geojson=json.dumps({"type": "LineString", "coordinates": line}))
    return Record(ROUTE_STREAM, LOGGER_CLOCK, time_ns, time_ns, _SCHEMA, message.SerializeToString())
