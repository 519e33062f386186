"""Loads DBC files: their quirks are mended, and cantools parses the result."""

import difflib
import functools
import hashlib
import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import cantools
from cantools.database.can import Database, Message, Signal

from vehiclelogger.canbus.bits import MAX_SIGNAL_BITS
from vehiclelogger.canbus.layouts import MAX_EXTENDED_ID, MessageLayout, strict_text
from vehiclelogger.canbus.mending import mend
from vehiclelogger.canbus.review import BeyondLimitError, Repair
from vehiclelogger.errors import FleetloopError

logger = logging.getLogger(__name__)
# It warns that a repeated name or id overwrites the first. Here both are kept, and reported in our own words.
logging.getLogger("cantools.database.can.database").setLevel(logging.ERROR)

MAX_BYTES = 16 * 2**20
_SHOWN_OF_A_KIND = 10

_reported: set[bytes] = set()


def load_dbc(path: Path) -> Database:
    try:
        with path.open("rb") as file:
            return parse_dbc(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise FleetloopError(f"The DBC {path} cannot be read: {error.strerror}.") from error


def parse_dbc(content: bytes, name: str) -> Database:
    """A large DBC takes a second to parse, and a run must start at once: the result is shared, so leave it as it is."""
    if len(content) > MAX_BYTES:
        raise FleetloopError(f"{name} is larger than the {MAX_BYTES >> 20} MiB that a DBC may have. Split it by bus.")
    try:
        database, repairs = _parse(content)
    except BeyondLimitError as error:
        raise FleetloopError(f"The DBC {name} {error}") from None
    if not database.messages:
        raise FleetloopError(f"{name} describes no CAN message. Give a DBC file, saved as UTF-8, with BO_ lines in it.")
    if repairs and (digest := hashlib.sha256(content).digest()) not in _reported:
        _reported.add(digest)
        _report(repairs, name)
    return database


def signal_names(database: Database) -> list[str]:
    """A name for every SG_ line, in the file's order. A file that repeats a name has it here twice."""
    return [f"{message.name}.{signal.name}" for message in database.messages for signal in message.signals]


@functools.lru_cache(maxsize=16)
def signals_by_name(database: Database) -> dict[str, list[tuple[Message, Signal]]]:
    found: dict[str, list[tuple[Message, Signal]]] = {}
    for message in database.messages:
        for signal in message.signals:
            found.setdefault(f"{message.name}.{signal.name}", []).append((message, signal))
    return found


def signals_named(database: Database, name: str) -> list[tuple[Message, Signal]]:
    """All that are called `MESSAGE.SIGNAL`, or the second of them alone for `MESSAGE.SIGNAL#2`. It may be none."""
    known = signals_by_name(database)
    plain, _, number = name.rpartition("#")
    places = {str(place): [pair] for place, pair in enumerate(known.get(plain, ()), 1)}
    return known.get(name) or places.get(number, [])


def find_signals(database: Database, name: str) -> list[tuple[Message, Signal]]:
    """Like `signals_named`, for a name that a user gave and expects numbers from."""
    if not (found := signals_named(database, name)):
        close = difflib.get_close_matches(name, signals_by_name(database), n=1)
        hint = f"Did you mean {close[0]}?" if close else "`vehiclelogger signals DBC` lists them."
        raise FleetloopError(f"The DBC has no signal {name}. {hint}")
    if all(signal.length > MAX_SIGNAL_BITS for _, signal in found):
        raise FleetloopError(f"{name} has over {MAX_SIGNAL_BITS} bits and is no number. Export the stream can instead.")
    return found


@functools.lru_cache(maxsize=16)
def _parse(content: bytes) -> tuple[Database, list[Repair]]:
    text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    if "BO_" not in text:
        return Database(), []
    mended = mend(text)
    database = cantools.database.load_string(strict_text(mended.messages), database_format="dbc", strict=False)
    assert isinstance(database, Database)
    orders = [_restore(*pair) for pair in zip(database.messages, mended.messages, strict=True)]
    database.refresh()
    # cantools must build its codecs from signals in order of bits; people expect the order of the file.
    for message, signals in zip(database.messages, orders, strict=True):
        message.signals[:] = signals
    return database, mended.repairs


def _restore(message: Message, layout: MessageLayout) -> list[Signal]:
    """Replace the numbers of `strict_text` with the file's names and id. Returns the signals in the file's order."""
    message.name, message.is_extended_frame, message.frame_id = layout.name, layout.is_extended, layout.frame_id
    message.is_fd = layout.frame_format.endswith("_FD")
    if layout.frame_format == "J1939PG" and layout.is_extended and layout.frame_id <= MAX_EXTENDED_ID:
        message.protocol = "j1939"
    signals = [message.get_signal_by_name(f"S{index}") for index in range(len(layout.signals))]
    for signal, written in zip(signals, layout.signals, strict=True):
        signal.name, signal.multiplexer_signal = written.name, written.selector
    return signals


def _report(repairs: Sequence[Repair], name: str) -> None:
    counts: Counter[str] = Counter()
    for repair in repairs:
        counts[repair.action] += 1
        if counts[repair.action] <= _SHOWN_OF_A_KIND:
            logger.warning(
                "%s, line %d: %s%s", name, repair.line, repair.action, repair.subject and f" ({repair.subject})"
            )
    for action, count in counts.items():
        if count > _SHOWN_OF_A_KIND:
            logger.warning("%s, on %d more lines: %s", name, count - _SHOWN_OF_A_KIND, action)
