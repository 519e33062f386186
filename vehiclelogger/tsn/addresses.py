"""How profiles and commands name links, streams and the buses in them."""

import re
from dataclasses import dataclass
from ipaddress import IPv4Address

UDP_PORT = 17220
DEFAULT_LINK = f"udp://127.0.0.1:{UDP_PORT}"
INTERFACE = "tsn"
"""A bus's interface, and the scheme of a camera's device."""
BUS_IDS = 32


@dataclass(frozen=True)
class UdpAddress:
    host: IPv4Address
    port: int
    interface: str | None
    """Where a multicast group is joined."""


def parse_link(text: str) -> UdpAddress | str:
    """A UDP address, or the name of an Ethernet interface."""
    if re.fullmatch(r"[\w.@-]{1,15}", text, re.ASCII):
        return text
    match = re.fullmatch(r"udp://([\d.]*)(?::(\d{1,5}))?(?:/([\w.@-]{1,15}))?", text, re.ASCII | re.IGNORECASE)
    if not match or not 0 < int(match[2] or UDP_PORT) < 2**16:
        raise ValueError(f"{text} is neither an interface such as eth0 nor an address such as {DEFAULT_LINK}")
    address = UdpAddress(IPv4Address(match[1] or "127.0.0.1"), int(match[2] or UDP_PORT), match[3])
    if address.host.is_multicast != bool(address.interface):
        raise ValueError(f"{text}: a multicast group, and nothing else, ends with an interface: udp://239.0.0.1/eth0")
    return address


def parse_stream(text: str) -> int:
    digits = re.sub("^0x|[:.-]", "", text.strip().lower())
    if not re.fullmatch("[0-9a-f]{16}", digits):
        raise ValueError(f"{text} is no stream id: write 16 hex digits, such as 0200000000010000")
    return int(digits, 16)


def stream_name(stream: int) -> str:
    return f"{stream:016x}"


def parse_channel(text: str) -> tuple[int, int]:
    """The stream, and the bus's id in it."""
    stream, _, bus_id = text.rpartition("/")
    if not stream or not bus_id.strip().isdecimal() or int(bus_id) >= BUS_IDS:
        raise ValueError(f"a TSN channel is a stream id and a bus id up to {BUS_IDS - 1}, such as 0200000000010000/0")
    return parse_stream(stream), int(bus_id)


def channel_name(stream: int, bus_id: int) -> str:
    return f"{stream_name(stream)}/{bus_id}"
