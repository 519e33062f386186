"""Between degrees and metres, over the few kilometres in which the ground is flat."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_EQUATOR_M, _ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669437999014  # WGS 84


def metres_per_degree(places_deg: Floats) -> Floats:
    """Of latitude and of longitude, at places given as (..., latitude and longitude)."""
    latitude_rad = np.radians(places_deg[..., 0])
    bulge = 1 - _ECCENTRICITY_SQUARED * np.sin(latitude_rad) ** 2
    radii = (1 - _ECCENTRICITY_SQUARED) / bulge**1.5, np.cos(latitude_rad) / np.sqrt(bulge)
    return np.asarray(np.radians(_EQUATOR_M) * np.stack(radii, axis=-1))


def offsets_m(from_deg: Floats, to_deg: Floats) -> NDArray[np.complex128]:
    """East plus i times north, so that an angle is counted to the left. The arguments broadcast."""
    metres = ((to_deg - from_deg + 180) % 360 - 180) * metres_per_degree(from_deg)
    return np.asarray(metres[..., 1] + 1j * metres[..., 0])


def stations_m(places_deg: Floats) -> Floats:
    """How far along a line each of its points lies."""
    return np.append(0, np.abs(offsets_m(places_deg[:-1], places_deg[1:])).cumsum())
