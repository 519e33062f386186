"""The models that a driver can choose between, and how each has done in the runs that the car holds."""

import math
from collections.abc import Iterable, Sequence
from typing import TypedDict

from vehiclelogger.driving.store import Lineup
from vehiclelogger.runs.header import RunHeader
from vehiclelogger.runs.manifest import ModelRecord


class Standing(TypedDict):
    version: int
    in_use: bool
    preloaded: bool
    may_drive: bool
    runs: int
    steered_m: float
    takeovers: int
    tracking_rms_deg: float | None
    """None until it has steered."""
    faults: int


def standings(lineup: Lineup, headers: Iterable[RunHeader]) -> list[Standing]:
    """Newest first. Clips and replays are left out: they repeat a drive that is counted already."""
    records: dict[int, list[ModelRecord]] = {model.version: [] for model in lineup.models}
    for manifest in (header.manifest for header in headers):
        if manifest.origin == "recorded" and manifest.capture is None:
            for record in manifest.models:
                records.setdefault(record.version, []).append(record)
    return [_standing(version, records[version], lineup) for version in sorted(records, reverse=True)]


def _standing(version: int, records: Sequence[ModelRecord], lineup: Lineup) -> Standing:
    steered_s = sum(record.steered_s for record in records)
    squares = sum(record.steered_s * record.tracking_rms**2 for record in records)
    return Standing(
        version=version,
        in_use=lineup.current is not None and lineup.current.version == version,
        preloaded=any(model.version == version for model in lineup.preloaded),
        may_drive=any(
            model and model.version == version and model.may_drive for model in (lineup.current, *lineup.preloaded)
        ),
        runs=len(records),
        steered_m=sum(record.steered_m for record in records),
        takeovers=sum(record.takeovers for record in records),
        tracking_rms_deg=math.degrees(math.sqrt(squares / steered_s)) if steered_s else None,
        faults=sum(record.faults for record in records),
    )
