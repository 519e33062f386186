"""The interface of the plug-in that speaks to one make of car. `vehiclelogger.sim.actuator` is the example."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal

import can
from cantools.database.can import Database

from vehiclelogger.driving.safety import Command


class Actuator(ABC):
    """It only makes frames. It has no bus and no timer, so nothing is sent unless the control loop runs."""

    takes: ClassVar[Literal["angle", "torque"]] = "angle"
    works_pedals: ClassVar[bool] = False

    def __init__(self, database: Database) -> None:
        self.database = database
        """The DBC of the bus on which its frames are sent."""

    @abstractmethod
    def frames(self, command: Command | None) -> Sequence[can.Message]:
        """What to send now, heartbeat included. While engaged it is called every 10 ms.

        None asks for the frames with their enable bits off: once before the first command, and once after the last.
        """
