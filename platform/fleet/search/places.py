"""The map as a grid of cells, each 220 m from south to north and at most as wide."""

import math

import numpy as np
from django.db.models import F, FloatField, Q, QuerySet, Value
from django.db.models.functions import Abs, Greatest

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
    # The circle may reach across the date line.
    other_x = x - math.copysign(360 / CELL_DEG, x)
    reach = radius / narrowing
    box = Q(cell_y__range=(math.floor(y - radius), math.floor(y + radius))) & (
        Q(cell_x__range=(math.floor(x - reach), math.floor(x + reach)))
        | Q(cell_x__range=(math.floor(other_x - reach), math.floor(other_x + reach)))
    )
    north = _beyond("cell_y", y)
    east, other_east = (_beyond("cell_x", centre) * narrowing for centre in (x, other_x))
    visits = Visit.objects.filter(box).alias(this=north**2.0 + east**2.0, other=north**2.0 + other_east**2.0)
    return visits.filter(Q(this__lte=radius**2) | Q(other__lte=radius**2))


def _beyond(column: str, centre: float) -> Greatest:
    """From the centre to the nearer edge of the cell, in cells."""
    return Greatest(Abs(F(column) + Value(0.5 - centre)) - 0.5, 0.0, output_field=FloatField())
