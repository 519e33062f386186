"""The map as a grid of cells, each 220 m from south to north and at most as wide."""

import math

import numpy as np
from django.db.models import FloatField, Q, QuerySet
from django.db.models.functions import Abs, Cast, Greatest
from django.db.models.lookups import LessThanOrEqual

from fleet.runs.contents import M_PER_DEGREE, Stream
from fleet.search.models import Visit
from vehiclelogger.errors import FleetloopError

CELL_DEG = 0.002
MAX_RADIUS_M = 500_000
_CELL_M = CELL_DEG * M_PER_DEGREE


def cells(gps: Stream) -> list[tuple[int, int, float]]:
    """Each cell's x and y, and the seconds spent in it."""
    visited, rows = np.unique(np.floor(gps.values[:, :2] / CELL_DEG).astype(np.int64), axis=0, return_inverse=True)
    seconds = np.bincount(rows.ravel(), gps.lasted_s)
    return [(x, y, spent_s) for (y, x), spent_s in zip(visited.tolist(), seconds.tolist(), strict=True)]


def centre_deg(cell: int) -> float:
    return round((cell + 0.5) * CELL_DEG, 6)


def visits_near(latitude: float, longitude: float, radius_m: float) -> QuerySet[Visit]:
    """To the cells of which any part lies in the circle."""
    if not (abs(latitude) <= 90 and abs(longitude) <= 180 and 0 <= radius_m <= MAX_RADIUS_M):
        raise FleetloopError(
            f"Give a latitude from -90 to 90, a longitude from -180 to 180 and a radius up to {MAX_RADIUS_M:,} m."
        )
    radius, narrowing = radius_m / _CELL_M, max(math.cos(math.radians(latitude)), 0.01)
    y, x = latitude / CELL_DEG, longitude / CELL_DEG
    reach, around = radius / narrowing, 360 / CELL_DEG
    # The circle may reach across the date line.
    centres = [x, x - math.copysign(around, x)] if abs(x) + reach + 1 > around / 2 else [x]
    north, within = _beyond("cell_y", y), Q()
    for centre in centres:
        east = _beyond("cell_x", centre) * narrowing
        columns = Q(cell_x__range=(math.floor(centre - reach), math.floor(centre + reach)))
        within |= columns & Q(LessThanOrEqual(north * north + east * east, radius**2))
    return Visit.objects.filter(within, cell_y__range=(math.floor(y - radius), math.floor(y + radius)))


def _beyond(column: str, centre: float) -> Greatest:
    """From the centre to the nearer edge of the cell, in cells."""
    # Without the cast PostgreSQL would reckon in decimals, many times as slowly.
    return Greatest(Abs(Cast(column, FloatField()) + (0.5 - centre)) - 0.5, 0.0, output_field=FloatField())
