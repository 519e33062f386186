"""From the bytes of an NMEA 0183 receiver to one fix for each epoch."""

import re

from vehiclelogger.runs.messages import Fix
from vehiclelogger.sources.epochs import Epochs
from vehiclelogger.sources.sentences import KINDS, read_nav_pvt, read_sentence

# A talker that begins with P is a maker's own: $PGRMC is no RMC.
_SENTENCE = rb"\$(?P<text>[A-OQ-Z][A-Z0-9](?:%b),[ -#%%-)+-~]{0,250}+)(?:\*(?P<checksum>[0-9A-Fa-f]{2}))?"
# A u-blox receiver whose port is too slow for both drops its NMEA and goes on with these.
_NAV_PVT = rb"\xb5\x62(?P<ubx>\x01\x07(?:\x5c\x00.{0,94}+|\x54\x00.{0,86}+))"
_PACKET = re.compile(_SENTENCE % b"|".join(KINDS) + b"|" + _NAV_PVT, re.DOTALL)
_CUT_START = re.compile(rb"(?:\$[A-Z0-9]{0,5}|\xb5(?:\x62(?:\x01(?:\x07[\x5c\x54]?)?)?)?)\Z")
_CUT_END = re.compile(rb"(?:\*[0-9A-Fa-f]?)?\Z")
_LONGEST_START = 6
_UBX_FRAMING = 6


class NmeaParser:
    """Takes bytes cut anywhere. A fix arrives with the first byte of its epoch, and is given once that is whole."""

    def __init__(self, clock: str) -> None:
        self.malformed = 0
        self.understood = 0
        """The sound sentences about position or time, with or without a fix."""
        self._epochs = Epochs(clock)
        self._rest = b""
        self._rest_arrival_ns = 0

    def feed(self, data: bytes, arrival_ns: int) -> list[Fix]:
        fixes: list[Fix] = []
        held, data, position = len(self._rest), self._rest + data, 0
        while (match := _PACKET.search(data, position)) and not _is_cut(match):
            try:
                fixes += self._read(match, self._rest_arrival_ns if match.start() < held else arrival_ns)
                position = match.end()
                self.understood += 1
            except ValueError:
                self.malformed += 1
                position = match.start() + 1  # What looked like its body may hold the next packet.
        cut = match or _CUT_START.search(data, max(position, len(data) - _LONGEST_START))
        self._rest = data[cut.start() :] if cut else b""
        if cut and cut.start() >= held:
            self._rest_arrival_ns = arrival_ns
        return fixes

    def finish(self) -> list[Fix]:
        """The fix of the last epoch, if it was still waiting for a sentence."""
        # Enough line ends to complete a sentence that lacks its own, and to show a cut UBX message up.
        fixes = self.feed(b"\n" * 100, self._rest_arrival_ns) if self._rest else []
        return fixes + self._epochs.finish()

    def _read(self, match: re.Match[bytes], arrival_ns: int) -> list[Fix]:
        text, checksum, ubx = match.groups()
        if ubx:
            return self._epochs.add(b"UBPVT", read_nav_pvt(ubx), arrival_ns)
        if checksum is None and match.string[match.end()] not in b"\r\n":
            raise ValueError("broken off")
        return self._epochs.add(text[:5], read_sentence(text, checksum), arrival_ns)


def _is_cut(match: re.Match[bytes]) -> bool:
    """Whether the packet may go on in bytes that are still to come."""
    if ubx := match["ubx"]:
        return len(ubx) < ubx[2] + _UBX_FRAMING
    return match["checksum"] is None and _CUT_END.match(match.string, match.end()) is not None
