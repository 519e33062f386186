"""From gpsd's stream of JSON reports to one fix for each epoch."""

import math
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from vehiclelogger.runs.messages import Fix
from vehiclelogger.units import NS_PER_S

WATCH = b'?WATCH={"enable":true,"json":true};\n'

_LONGEST_LINE = 65_536
_FIRST_FIX_MODE = 2
_HANDOVER_NS = 3 * NS_PER_S
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class _Report(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    kind: str = Field(alias="class")


class _Tpv(_Report):
    """Time, position and velocity."""

    device: str = ""
    mode: int = 0
    time: Annotated[AwareDatetime, Field(gt=_EPOCH, lt=datetime(2200, 1, 1, tzinfo=UTC))] | None = None
    lat: Annotated[float, Field(ge=-90, le=90)] | None = None
    lon: Annotated[float, Field(ge=-180, le=180)] | None = None
    altitude_m: float | None = Field(None, alias="altMSL")
    speed: float | None = None
    track: float | None = None


class GpsdParser:
    """Takes bytes cut anywhere. gpsd may report an epoch several times: the first report with a position counts."""

    def __init__(self, clock: str) -> None:
        self.malformed = 0
        self.understood = 0
        """The reports of position or time, with or without a fix."""
        self._clock = clock
        self._rest = b""
        self._rest_arrival_ns = 0
        self._last: Fix | None = None
        self._device = ""

    def feed(self, data: bytes, arrival_ns: int) -> list[Fix]:
        line_arrival_ns = self._rest_arrival_ns if self._rest else arrival_ns
        *lines, rest = (self._rest + data).split(b"\n")
        fixes: list[Fix] = []
        for line in lines:
            try:
                if _Report.model_validate_json(line).kind == "TPV":
                    fixes += self._read(_Tpv.model_validate_json(line), line_arrival_ns)
            except ValidationError:
                self.malformed += 1
            line_arrival_ns = arrival_ns
        self._rest, self._rest_arrival_ns = rest[:_LONGEST_LINE], line_arrival_ns
        return fixes

    def finish(self) -> list[Fix]:
        """No fix ever waits for a later report."""
        return []

    def _read(self, report: _Tpv, arrival_ns: int) -> list[Fix]:
        self.understood += 1
        if report.mode < _FIRST_FIX_MODE or report.lat is None or report.lon is None:
            return []
        utc_ns = (report.time - _EPOCH) // timedelta(microseconds=1) * 1000 if report.time else None
        course_rad = None if report.track is None else math.radians(report.track)
        fix = Fix(self._clock, arrival_ns, utc_ns, report.lat, report.lon, report.altitude_m, report.speed, course_rad)
        if last := self._last:
            is_in_place = (fix.latitude_deg, fix.longitude_deg) == (last.latitude_deg, last.longitude_deg)
            is_repeat = is_in_place if utc_ns is None else utc_ns == last.utc_ns
            # gpsd may serve several receivers, and two antennas would make the track zigzag.
            if is_repeat or (report.device != self._device and arrival_ns - last.time_ns < _HANDOVER_NS):
                return []
        self._last, self._device = fix, report.device
        return [fix]
