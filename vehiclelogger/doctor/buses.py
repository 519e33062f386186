"""Whether a CAN bus is alive, and whether its DBC is this car's."""

import numpy as np
from cantools.database.can import Database

from vehiclelogger.canbus.frames import CLASSIC_WIDTH, CanFrames, Flag
from vehiclelogger.canbus.routing import Router
from vehiclelogger.doctor.findings import Finding, Verdict
from vehiclelogger.doctor.survey import FrameKind
from vehiclelogger.profile import CanSection
from vehiclelogger.status import count

_MANY_ERRORS = 0.01
# A DBC may describe a few of a bus's messages, or those of a whole range of models. It should do one or the other.
_LEAST_OVERLAP = 0.25
_MOST_TOO_SHORT = 0.25


def check_traffic(check: str, section: CanSection, heard: dict[FrameKind, int], seconds: float) -> Finding:
    errors = sum(number for kind, number in heard.items() if kind.flags & Flag.ERROR)
    frames = sum(heard.values()) - errors
    now = f"now {section.bitrate}; " if section.bitrate else ""
    wiring = (
        f"the bitrate ({now}most cars use 500000, lorries 250000), that CAN-H and CAN-L are not swapped, "
        "and that there are 60 ohms between them with the power off"
    )
    if not frames and section.is_tsn:
        return Finding(check, "failed", f"No frames. Check that the talker sends stream and bus {section.channel}.")
    if not frames and not errors:
        gateway = "Behind a gateway, the OBD port is silent."
        return Finding(check, "failed", f"No frames. Turn the ignition on, and check {wiring}. {gateway}")
    if errors:
        verdict: Verdict = "failed" if errors > _MANY_ERRORS * frames else "warning"
        seen = f"{count(errors, 'error frame')} and {count(frames, 'good frame')}"
        return Finding(check, verdict, f"{seen}. Check {wiring}. A CAN FD bus needs fd = true.")
    ids = count(len({kind.id for kind in heard}), "id")
    return Finding(check, "ok", f"{frames / seconds:,.0f} frames a second, {ids}, no error frames.")


def check_dbc(check: str, database: Database, heard: dict[FrameKind, int]) -> Finding:
    kinds = [kind for kind in heard if not kind.flags & (Flag.ERROR | Flag.REMOTE)]
    if not kinds:
        return Finding(check, "not checked", "The bus gave no frames to compare it with.")
    described: set[int] = set()
    too_short: dict[int, str] = {}
    for message, rows in Router(database, database.messages, kinds[0].bus).route(_one_of_each(kinds)):
        for kind in (kinds[row] for row in rows):
            described.add(kind.id)
            # A longer frame is no evidence: senders pad them.
            if kind.length < message.length:
                too_short[kind.id] = f"{message.name} has {kind.length} bytes, not {message.length}"
    ids = len({kind.id for kind in kinds})
    seen = f"It describes {len(described)} of the {count(ids, 'id')} heard"
    cure = "Use the DBC of this car and this bus."
    if len(described) < max(1, _LEAST_OVERLAP * min(ids, len(database.messages))):
        return Finding(check, "failed", f"{seen}. {cure}")
    if too_short:
        verdict: Verdict = "failed" if len(too_short) > _MOST_TOO_SHORT * len(described) else "warning"
        example = next(iter(too_short.values()))
        return Finding(check, verdict, f"{seen}, but {len(too_short)} came too short ({example}). {cure}")
    return Finding(check, "ok", f"{seen}, and their lengths fit.")


def _one_of_each(kinds: list[FrameKind]) -> CanFrames:
    bus, ids, flags, length = np.array(kinds).T
    never = np.zeros(len(kinds), np.int64)
    columns = bus.astype(np.uint8), ids.astype(np.uint32), flags.astype(np.uint8), length.astype(np.uint8)
    return CanFrames("", never, never, *columns, np.zeros((len(kinds), CLASSIC_WIDTH), np.uint8))
