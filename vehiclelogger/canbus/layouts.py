"""A DBC's messages and signals between mending and parsing, and the strict text that cantools gets for them.

cantools refuses names and ids that are in daily use, and confuses those that occur twice. So the text numbers the
messages and signals, and `vehiclelogger.canbus.dbc` gives them their own names and ids again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

EXTENDED_BIT = 1 << 31
MAX_STANDARD_ID = 2**11 - 1
MAX_EXTENDED_ID = 2**29 - 1


@dataclass(eq=False)
class SignalLayout:
    line: int
    name: str
    start: int
    length: int
    is_big_endian: bool
    sign: str
    scaling: str
    """Its `(factor,offset) [minimum|maximum]`."""
    unit: str
    is_selector: bool = False
    selector: str | None = None
    pages: list[range] = field(default_factory=list)
    """The selector's values at which the signal is present."""
    is_float: bool = False
    comment: str = ""
    choices: dict[int, str] = field(default_factory=dict)


@dataclass(eq=False)
class MessageLayout:
    line: int
    name: str
    frame_id: int
    is_extended: bool
    length: int
    signals: list[SignalLayout] = field(default_factory=list)
    comment: str = ""
    frame_format: str = ""
    cycle_ms: int = 0


def first_bit(start: int, is_big_endian: bool) -> int:
    """Where a signal begins, counted through the payload in its own byte order."""
    return start ^ 7 if is_big_endian else start


def strict_text(messages: Sequence[MessageLayout]) -> str:
    lines = ['BA_DEF_ BO_ "GenMsgCycleTime" INT 0 0;']
    for number, message in enumerate(messages):
        lines += _message_lines(message, number)
    return "\n".join(lines)


def _message_lines(message: MessageLayout, number: int) -> Iterator[str]:
    key = number | EXTENDED_BIT
    yield f"BO_ {key} M{number}: {message.length} Vector__XXX"
    for index, signal in enumerate(message.signals):
        bits = f"{signal.start}|{signal.length}@{int(not signal.is_big_endian)}{signal.sign}"
        yield f"SG_ S{index} {_marker(signal)}: {bits} {signal.scaling} {_quoted(signal.unit)} Vector__XXX"
    if message.comment:
        yield f"CM_ BO_ {key} {_quoted(message.comment)};"
    if message.cycle_ms:
        yield f'BA_ "GenMsgCycleTime" BO_ {key} {message.cycle_ms};'
    selectors = {signal.name: index for index, signal in enumerate(message.signals) if signal.is_selector}
    for index, signal in enumerate(message.signals):
        subject = f"{key} S{index}"
        if signal.comment:
            yield f"CM_ SG_ {subject} {_quoted(signal.comment)};"
        if signal.choices:
            yield f"VAL_ {subject} {' '.join(f'{code} {_quoted(text)}' for code, text in signal.choices.items())};"
        if signal.is_float:
            yield f"SIG_VALTYPE_ {subject} : 1;"
        if signal.selector is not None:
            pages = ", ".join(f"{span[0]}-{span[-1]}" for span in signal.pages)
            yield f"SG_MUL_VAL_ {subject} S{selectors[signal.selector]} {pages};"


def _marker(signal: SignalLayout) -> str:
    return ("" if signal.selector is None else f"m{signal.pages[0][0]}") + "M" * signal.is_selector


def _quoted(text: str) -> str:
    # A DBC has no way to write a backslash before the closing quote.
    return '"' + text.replace('\\"', '"').rstrip("\\").replace('"', '\\"') + '"'
