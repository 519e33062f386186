"""Mends the faults that DBCs in daily use have, and says what it did. No readable message or signal is dropped.

Statements that say nothing about how to decode a frame (nodes, environment variables, most attributes) are passed over.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from vehiclelogger.canbus.frames import FD_WIDTH
from vehiclelogger.canbus.layouts import EXTENDED_BIT, MAX_EXTENDED_ID, MAX_STANDARD_ID, MessageLayout, SignalLayout
from vehiclelogger.canbus.review import Repair, review
from vehiclelogger.canbus.statements import Statement, statements

_ID = r"(?P<id>0[xX][0-9A-Fa-f]{1,8}|\d{1,10})"
_NAME = r"(?P<name>[^\s:\"][^\x00-\x1f:\"]{0,255}?)"
_NUMBER = r"[-+]?(?:\d{1,400}+(?:\.\d{0,400}+)?|\.\d{1,400}+)(?:[eE][-+]?\d{1,4})?"


def _pattern(text: str) -> re.Pattern[str]:
    """A space in `text` stands for any white space, or none."""
    return re.compile(text.replace(" ", r"\s*+"), re.ASCII | re.DOTALL)


_MESSAGE = _pattern(rf"{_ID}\s++{_NAME} : (?P<length>\d{{1,4}})\b")
_SIGNAL = _pattern(
    rf"{_NAME}(?:\s++(?P<marker>M|m\d{{0,10}}M?|M\d{{1,10}}))? : "
    r"(?P<start>\d{1,5}) \| (?P<length>\d{1,5}) @ (?P<order>[01]) (?P<sign>[-+]) "
    rf"\( (?P<factor>{_NUMBER}) , (?P<offset>{_NUMBER}) \)"
    rf"(?: \[ (?P<low>{_NUMBER}) \| (?P<high>{_NUMBER}) \])?"
    r'(?:[^"\n]*+"(?P<unit>[^"\n]*+)")?'
)
_COMMENT = _pattern(rf'(?:BO_|(?P<of_signal>SG_)) {_ID}(?(of_signal)\s++{_NAME}) "(?P<text>.*)"')
_OTHER_COMMENT = _pattern(r'(?:(?:BU_|EV_) \w++)? ".*"')
_CHOICES = _pattern(rf'{_ID}\s++(?P<name>[^\s";]++)(?P<pairs>.*)')
_CHOICE = _pattern(r'(?<![\w.])(-?\d{1,20})(?:\.0*+)? "((?:\\"(?!\s*+(?:;|$))|[^"])*+)"')
_VALUE_TYPE = _pattern(rf"{_ID}\s++(?P<name>[^\s:]++) :? (?P<type>[012])")
_PAGES = _pattern(rf"{_ID}\s++(?P<name>\S++)\s++(?P<selector>\S++)(?P<spans>(?: \d{{1,20}}+ - \d{{1,20}}+ ,?)++)")
_SPAN = _pattern(r"(\d++) - (\d++)")
_FORMATS = _pattern(r'BO_ "VFrameFormat" ENUM(?P<names>.*)')
_DEFAULT = _pattern(r'"(?P<name>VFrameFormat|ProtocolType)" "?(?P<value>\w*+)')
_ATTRIBUTE = _pattern(rf'"(?P<name>VFrameFormat|GenMsgCycleTime)" BO_ {_ID}\s++"?(?P<value>\w++)')
_PLAIN_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_UNPLACED_SIGNALS = "VECTOR__INDEPENDENT_SIG_MSG"
# What the numbers mean in a DBC that does not list its frame formats.
_USUAL_FORMATS = {
    "0": "StandardCAN",
    "1": "ExtendedCAN",
    "3": "J1939PG",
    "14": "StandardCAN_FD",
    "15": "ExtendedCAN_FD",
}


@dataclass(frozen=True)
class Mended:
    messages: list[MessageLayout]
    repairs: list[Repair]


def mend(text: str) -> Mended:
    found = list(statements(text))
    mender = _Mender()
    mender.read_layouts(found)
    mender.annotate(found)
    repairs = [*mender.repairs, *review(mender.messages)]
    return Mended(mender.messages, sorted(repairs, key=lambda repair: repair.line))


class _Mender:
    def __init__(self) -> None:
        self.messages: list[MessageLayout] = []
        self.repairs: list[Repair] = []
        self._by_id: defaultdict[int, list[MessageLayout]] = defaultdict(list)
        self._by_name: defaultdict[tuple[int, str], list[SignalLayout]] = defaultdict(list)
        self._formats = _USUAL_FORMATS
        self._defaults: dict[str, str] = {}

    def read_layouts(self, found: list[Statement]) -> None:
        message, previous = None, ""
        for statement in found:
            if statement.keyword == "BO_":
                message = self._message(statement)
            elif statement.keyword == "SG_" and message is None:
                self._note(statement, "left out a signal that belongs to no readable message")
            elif statement.keyword == "SG_" and message:
                if previous not in ("BO_", "SG_"):
                    self._note(statement, "moved a statement out from among a message's signals", message.name)
                self._signal(statement, message)
            if statement.keyword in ("BO_", "SG_") and self._hides_a_heading(statement):
                message = None
            previous = statement.keyword

    def annotate(self, found: list[Statement]) -> None:
        readers: dict[str, Callable[[Statement], None]] = {
            "CM_": self._comment,
            "VAL_": self._choices,
            "SIG_VALTYPE_": self._value_type,
            "SG_MUL_VAL_": self._pages,
            "BA_DEF_": self._definition,
            "BA_DEF_DEF_": self._default,
            "BA_": self._attribute,
        }
        for statement in found:
            if reader := readers.get(statement.keyword):
                if ";" not in statement.body.rpartition('"')[2]:
                    self._note(statement, "added a missing semicolon")
                reader(statement)
        is_j1939 = self._defaults.get("ProtocolType", "").upper() == "J1939"
        default = "J1939PG" if is_j1939 else self._defaults.get("VFrameFormat", "")
        for message in self.messages:
            frame_format = message.frame_format or default
            message.frame_format = self._formats.get(frame_format, frame_format)

    def _message(self, statement: Statement) -> MessageLayout | None:
        if not (match := _MESSAGE.match(statement.body)):
            self._note(statement, "left out a message that cannot be read")
            return None
        written, name = _integer(match["id"]), self._name(statement, match["name"])
        frame_id = written & ~EXTENDED_BIT
        if frame_id > MAX_EXTENDED_ID and name != _UNPLACED_SIGNALS:
            self._note(statement, "kept a message whose id no frame can have", name)
        elif MAX_STANDARD_ID < written <= MAX_EXTENDED_ID:
            self._note(statement, "marked a 29-bit id as extended", name)
        message = MessageLayout(statement.line, name, frame_id, written > MAX_STANDARD_ID, int(match["length"]))
        self.messages.append(message)
        self._by_id[_key(written)].append(message)
        return message

    def _signal(self, statement: Statement, message: MessageLayout) -> None:
        match = _SIGNAL.match(statement.body)
        if not match or not all(math.isfinite(float(match[part])) for part in ("factor", "offset")):
            self._note(statement, "left out a signal that cannot be read", f"in {message.name}")
            return
        name, marker = self._name(statement, match["name"]), match["marker"] or ""
        written = [match[part] or "0" for part in ("factor", "offset", "low", "high")]
        numbers = [re.sub(r"^([-+]?)\.", r"\g<1>0.", number) if "." in number[:2] else number for number in written]
        if numbers != written:
            self._note(statement, "added the zero before a decimal point", name)
        if match["low"] is None or match["unit"] is None:
            self._note(statement, "read a signal without its range or unit", name)
        page = marker.strip("mM")
        if marker == "m" or (page and marker[0] == "M"):
            self._note(statement, "corrected the letter case of a multiplexer mark", name)
        start, length = int(match["start"]), int(match["length"])
        if not length:
            self._note(statement, "kept a signal of no bits, which has no values", name)
            start, length = 8 * FD_WIDTH, 1
        signal = SignalLayout(
            line=statement.line,
            name=name,
            start=start,
            length=length,
            is_big_endian=match["order"] == "0",
            sign=match["sign"],
            scaling="({},{}) [{}|{}]".format(*numbers),
            unit=match["unit"] or "",
            is_selector=marker == "m" or marker.endswith("M"),
            pages=[range(int(page), int(page) + 1)] if page else [],
        )
        message.signals.append(signal)
        self._by_name[message.frame_id | EXTENDED_BIT * message.is_extended, name].append(signal)

    def _hides_a_heading(self, statement: Statement) -> bool:
        """A line with a mistyped keyword trails the statement before it. A message's signals must not join that one."""
        hides = False
        for below, line in enumerate(statement.body.split("\n")[1:], 1):
            if ":" in line and not line.lstrip().startswith(("//", "#")):
                self.repairs.append(Repair(statement.line + below, "left out a line that cannot be read"))
                hides |= "|" not in line
        return hides

    def _name(self, statement: Statement, name: str) -> str:
        if not _PLAIN_NAME.fullmatch(name):
            self._note(statement, "kept a name that the format does not allow", name)
        return name

    def _comment(self, statement: Statement) -> None:
        subjects: list[MessageLayout] | list[SignalLayout] = []
        if match := _COMMENT.match(statement.body):
            subjects = self._signals(match["id"], match["name"]) if match["name"] else self._messages(match["id"])
            for subject in subjects:
                subject.comment = match["text"]
        if not subjects and not _OTHER_COMMENT.match(statement.body):
            self._note(statement, "ignored a comment that belongs to no message or signal")

    def _choices(self, statement: Statement) -> None:
        if not statement.body[0].isdigit():
            return  # Those of an environment variable.
        match = _CHOICES.match(statement.body)
        if match and (signals := self._signals(match["id"], match["name"])):
            choices = {int(code): text for code, text in _CHOICE.findall(match["pairs"])}
            for signal in signals:
                signal.choices = choices
        else:
            self._note(statement, "ignored a value table that belongs to no signal")

    def _value_type(self, statement: Statement) -> None:
        match = _VALUE_TYPE.match(statement.body)
        signals = self._signals(match["id"], match["name"]) if match else []
        if match and (fitting := [signal for signal in signals if signal.length in (16, 32, 64)]):
            for signal in fitting:
                signal.is_float = match["type"] != "0"
        else:
            self._note(statement, "ignored a float type that fits no signal")

    def _pages(self, statement: Statement) -> None:
        match = _PAGES.match(statement.body)
        if match and (signals := self._signals(match["id"], match["name"])):
            bounds = [sorted(map(int, span)) for span in _SPAN.findall(match["spans"])]
            spans = [range(low, high + 1) for low, high in bounds]
            for signal in signals:
                earlier = signal.pages if signal.selector == match["selector"] else []
                signal.selector, signal.pages = match["selector"], earlier + spans
            for selector in self._signals(match["id"], match["selector"]):
                selector.is_selector = True
        else:
            self._note(statement, "ignored multiplexer values that belong to no signal")

    def _definition(self, statement: Statement) -> None:
        if match := _FORMATS.match(statement.body):
            self._formats = {str(index): name for index, name in enumerate(match["names"].split('"')[1::2])}

    def _default(self, statement: Statement) -> None:
        if match := _DEFAULT.match(statement.body):
            self._defaults.setdefault(match["name"], match["value"])

    def _attribute(self, statement: Statement) -> None:
        if match := _ATTRIBUTE.match(statement.body):
            for message in self._messages(match["id"]):
                if match["name"] == "VFrameFormat":
                    message.frame_format = match["value"]
                elif match["value"].isdigit():
                    message.cycle_ms = int(match["value"][:9])
        elif (match := _DEFAULT.match(statement.body)) and match["name"] == "ProtocolType":
            self._defaults["ProtocolType"] = match["value"]

    def _messages(self, written_id: str) -> list[MessageLayout]:
        return self._by_id.get(_key(_integer(written_id)), [])

    def _signals(self, written_id: str, name: str) -> list[SignalLayout]:
        return self._by_name.get((_key(_integer(written_id)), name), [])

    def _note(self, statement: Statement, action: str, subject: str = "") -> None:
        self.repairs.append(Repair(statement.line, action, subject))


def _integer(text: str) -> int:
    return int(text, 16 if "x" in text.lower() else 10)


def _key(written_id: int) -> int:
    """A 29-bit id names the same message with its flag and without."""
    return written_id | EXTENDED_BIT if written_id > MAX_STANDARD_ID else written_id
