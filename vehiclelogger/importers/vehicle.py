"""How to read the CAN buses of a log, from a profile, a DBC or both."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from vehiclelogger.canbus.dbc import load_dbc
from vehiclelogger.canbus.frames import CanFrames, Flag
from vehiclelogger.errors import FleetloopError
from vehiclelogger.profile import Profile
from vehiclelogger.runs.manifest import DBC_TRACK, Bus, Vehicle
from vehiclelogger.runs.reader import Run
from vehiclelogger.runs.signals import load_databases

_SHARED_DBC = "dbc/can.dbc"


@dataclass(frozen=True)
class Decoding:
    vehicle: Vehicle = field(default_factory=Vehicle)
    dbcs: dict[str, Path] = field(default_factory=dict)
    """Where each DBC lies now, by its path in a run."""
    channels: dict[str, int] = field(default_factory=dict)
    """The bus numbers of the profile's channels."""

    @classmethod
    def load(cls, profile_path: Path | None, dbc: Path | None) -> Self:
        decoding = cls()
        if profile_path:
            profile = Profile.load(profile_path)
            vehicle = profile.describe()
            dbcs = {
                path: file
                for name, bus in vehicle.buses.items()
                if (path := bus.dbc) and (file := profile.can[name].dbc)
            }
            decoding = cls(vehicle, dbcs, {str(section.channel): section.bus for section in profile.can.values()})
        return decoding.with_dbc(dbc) if dbc else decoding

    def with_dbc(self, dbc: Path) -> Self:
        """Put a DBC in the place of the one that is there, if any."""
        load_dbc(dbc)  # A fault is reported under the name that the user knows.
        if len(self.dbcs) > 1:
            raise FleetloopError("--dbc cannot say which of several buses' DBCs it replaces. Name it in a --profile.")
        return type(self)(self.vehicle, {next(iter(self.dbcs), _SHARED_DBC): dbc}, self.channels)

    def on_buses(self, numbers: Iterable[int]) -> Vehicle:
        """The vehicle, once the log's buses are known: a DBC that belongs to none of them applies to all."""
        if not self.dbcs or any(bus.dbc for bus in self.vehicle.buses.values()):
            return self.vehicle
        names = {number: f"can{number}" for number in sorted(set(numbers))}
        names |= {bus.number: name for name, bus in self.vehicle.buses.items()}
        buses = {name: Bus(number=number, dbc=_SHARED_DBC) for number, name in names.items()}
        return self.vehicle.model_copy(update={"buses": buses})


def decoded_with(run: Run, profile: Path | None, dbc: Path | None) -> Run:
    """A view of a run in which another profile or DBC says what its CAN frames mean."""
    vehicle = run.manifest.vehicle
    stored = {file.path: run.locate(file) for file in run.manifest.files if file.track == DBC_TRACK}
    decoding = Decoding.load(profile, None) if profile else Decoding(vehicle, stored)
    decoding = decoding.with_dbc(dbc) if dbc else decoding
    vehicle = decoding.on_buses(bus for frames in run.can() for bus in receiving_buses(frames))
    view = Run(
        run.header.model_copy(update={"manifest": run.manifest.model_copy(update={"vehicle": vehicle})}), run.locate
    )
    view.databases = load_databases(vehicle, lambda path: decoding.dbcs[path].read_bytes())
    return view


def receiving_buses(frames: CanFrames) -> list[int]:
    """Not those that only echo what the logging device sent."""
    received = frames.bus[frames.flags & np.uint8(Flag.SENT) == 0]
    return np.flatnonzero(np.bincount(received)).tolist()
