"""Receives raw Ethernet through a ring that the kernel fills (TPACKET_V3), with no system call for a packet."""

import fcntl
import mmap
import socket
import struct
from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray

from vehiclelogger.tsn.packets import AVTP, R_TAG, SERVICE_VLAN, VLAN, Column, Packets, from_ethernet, padded
from vehiclelogger.units import NS_PER_MS, NS_PER_S

_BLOCK_BYTES, _BLOCKS, _RETIRE_MS = 2**17, 96, 20
"""Two seconds of four saturated buses, sent a frame to a packet."""

# From linux/if_packet.h, if_ether.h, sockios.h, if.h and asm/socket.h.
_SOL_PACKET, _ADD_MEMBERSHIP, _RX_RING, _STATISTICS, _VERSION, _IGNORE_OUTGOING = 263, 1, 5, 6, 10, 23
_TPACKET_V3, _ALL_MULTICAST, _STATUS_USER, _ETH_P_ALL, _SO_ATTACH_FILTER = 2, 2, 1, 3, 26
_SIOCGIFFLAGS, _SIOCGIFINDEX, _IFF_RUNNING = 0x8913, 0x8933, 0x40
_BLOCK = struct.Struct("8xIIII")
_IFINDEX_WORD = 13


class EthernetLink:
    lag_ns = 2 * _RETIRE_MS * NS_PER_MS
    """How long the kernel may keep a packet in a block that it has not handed over."""
    patience_s = 1.0
    """How long it may go unread."""

    def __init__(self, interface: str) -> None:
        self._interface, self._next = interface, 0
        with ExitStack() as stack:
            # With no protocol it hears nothing until it is bound, by when the filter and the ring are there.
            self._socket = stack.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0))
            self._index = self._ask(_SIOCGIFINDEX, "i")
            _admit_only(self._socket, (AVTP, R_TAG, VLAN, SERVICE_VLAN))
            self._socket.setsockopt(_SOL_PACKET, _VERSION, _TPACKET_V3)
            self._socket.setsockopt(_SOL_PACKET, _IGNORE_OUTGOING, 1)
            request = struct.pack("7I", _BLOCK_BYTES, _BLOCKS, _BLOCK_BYTES, _BLOCKS, _RETIRE_MS, 0, 0)
            self._socket.setsockopt(_SOL_PACKET, _RX_RING, request)
            self._ring = stack.enter_context(mmap.mmap(self._socket.fileno(), _BLOCK_BYTES * _BLOCKS))
            self._socket.bind((interface, _ETH_P_ALL))
            self._socket.setsockopt(_SOL_PACKET, _ADD_MEMBERSHIP, struct.pack("iHH8x", self._index, _ALL_MULTICAST, 0))
            self.close = stack.pop_all().close

    def receive(self) -> Packets:
        """The IEEE 1722 packets that have come, with the kernel's stamps."""
        pieces: list[NDArray[np.uint8]] = []
        count = 0
        while len(pieces) < _BLOCKS:
            base = self._next * _BLOCK_BYTES
            status, packets, first, length = _BLOCK.unpack_from(self._ring, base)
            if not status & _STATUS_USER:
                break
            pieces.append(np.frombuffer(self._ring[base + first : base + length], np.uint8))
            count += packets
            struct.pack_into("I", self._ring, base + 8, 0)
            self._next = (self._next + 1) % _BLOCKS
        if not count:
            return Packets.none()
        buffer = padded(pieces)
        words = buffer.view(np.uint32)
        at = entries(words, self._index, count)
        start = at * 4 + buffer.view(np.uint16)[at * 2 + 12]
        time_ns = words[at + 1].astype(np.int64) * NS_PER_S + words[at + 2]
        return from_ethernet(Packets.over(buffer, start, start + words[at + 3], time_ns))

    def drops(self) -> int:
        """Since the last call."""
        return int(struct.unpack("III", self._socket.getsockopt(_SOL_PACKET, _STATISTICS, 12))[1])

    def has_carrier(self) -> bool:
        """Raises OSError once the interface has gone, even if another has taken its name."""
        if self._ask(_SIOCGIFINDEX, "i") != self._index:
            raise OSError("the interface was replaced")
        return bool(self._ask(_SIOCGIFFLAGS, "H") & _IFF_RUNNING)

    def _ask(self, request: int, layout: str) -> int:
        answer = fcntl.ioctl(self._socket, request, struct.pack("40s", self._interface.encode()))
        return int(struct.unpack_from(layout, answer, 16)[0])


def entries(words: NDArray[np.uint32], interface_index: int, count: int) -> Column:
    """The word at which each entry starts, in blocks laid end to end.

    Entries form a chain, which would take a Python step each to follow. But each holds the interface's index at a
    fixed place, so we look for that and check that the finds link up. Data that mimics a header fails the check.
    """
    halves = words.view(np.uint16)
    at = np.flatnonzero(words[_IFINDEX_WORD::2] == interface_index) * 2
    at = at[halves[at * 2 + 24] == socket.AF_PACKET]
    after = at + (halves[at * 2 + 12] + words[at + 3].astype(np.int64) + 7) // 8 * 2
    if len(at) == count and at[0] == 0 and (after[:-1] == at[1:]).all():
        return np.asarray(at, np.int64)
    chain = [0]
    while len(chain) < count:
        chain.append(chain[-1] + (int(halves[chain[-1] * 2 + 12]) + int(words[chain[-1] + 3]) + 7) // 8 * 2)
    return np.array(chain)


def _admit_only(receiver: socket.socket, ether_types: tuple[int, ...]) -> None:
    """A classic BPF program: load the EtherType, jump to `accept` on each match, else refuse."""
    jumps = [(0x15, len(ether_types) - place, 0, kind) for place, kind in enumerate(ether_types)]
    program = np.array([(0x28, 0, 0, 12), *jumps, (0x06, 0, 0, 0), (0x06, 0, 0, 0xFFFF)], "u2,u1,u1,u4")
    receiver.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, struct.pack("HP", len(program), program.ctypes.data))
