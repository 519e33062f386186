"""Receives IEEE 1722 over UDP, many datagrams to a system call, through libc's `recvmmsg`: Python has none."""

import ctypes
import errno
import os
import socket
import struct
from contextlib import ExitStack, suppress

import numpy as np

from vehiclelogger.tsn.addresses import UdpAddress
from vehiclelogger.tsn.packets import Packets, from_udp, padded
from vehiclelogger.units import NS_PER_S

MAX_DATAGRAM_BYTES = 9216

_SLOTS, _MAX_CALLS, _BUFFER_BYTES = 256, 64, 2**23
_SO_RCVBUFFORCE, _SO_TIMESTAMPNS, _SO_MEMINFO = 33, 35, 55
_MESSAGE = np.dtype(
    [("name", "P"), ("name_size", "I"), ("parts", "P"), ("part_count", "P"), ("control", "P"), ("control_size", "P"),
     ("flags", "i")],
    align=True,
)  # fmt: skip
_RECEIVED = np.dtype([("message", _MESSAGE), ("size", "I")], align=True)
_STAMP = np.dtype([("size", "P"), ("level", "i"), ("kind", "i"), ("seconds", "l"), ("nanoseconds", "l")], align=True)
_libc = ctypes.CDLL(None, use_errno=True)


class UdpLink:
    lag_ns = 0
    patience_s = 0.005
    """Without privileges, a socket's buffer may hold only a few hundred packets."""

    def __init__(self, address: UdpAddress) -> None:
        with ExitStack() as stack:
            self._socket = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
            self._socket.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
            with suppress(PermissionError):
                self._socket.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _BUFFER_BYTES)
            if address.interface:
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, address.interface.encode())
                self._socket.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group_request(address))
            self._socket.bind((str(address.host), address.port))
            self.close = stack.pop_all().close
        self._address, self._group = address, address.interface and group_request(address)
        self._dropped = 0
        self._slots, self._stamps = np.zeros((_SLOTS, MAX_DATAGRAM_BYTES), np.uint8), np.zeros(_SLOTS, _STAMP)
        self._parts = np.full((_SLOTS, 2), MAX_DATAGRAM_BYTES, np.uintp)
        self._received = np.zeros(_SLOTS, _RECEIVED)
        messages = self._received["message"]
        self._parts[:, 0], messages["parts"], messages["control"] = (
            array.ctypes.data + np.arange(_SLOTS) * array.strides[0]
            for array in (self._slots, self._parts, self._stamps)
        )
        messages["part_count"], messages["control_size"] = 1, _STAMP.itemsize

    def receive(self) -> Packets:
        """The IEEE 1722 packets that have come, with the kernel's stamps."""
        batches: list[Packets] = []
        while len(batches) < _MAX_CALLS and (count := self._fill_slots()):
            sizes, stamps = self._received["size"][:count], self._stamps[:count]
            width = int(sizes.max())
            start = np.arange(count) * width
            time_ns = stamps["seconds"].astype(np.int64) * NS_PER_S + stamps["nanoseconds"]
            batches.append(Packets.over(padded([self._slots[:count, :width].ravel()]), start, start + sizes, time_ns))
        return from_udp(Packets.join(batches)) if batches else Packets.none()

    def drops(self) -> int:
        """Since the last call."""
        before = self._dropped
        self._dropped = int(struct.unpack("9I", self._socket.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, 36))[8])
        return (self._dropped - before) % 2**32

    def has_carrier(self) -> bool:
        """Raises OSError once the interface on which it joined a group has gone."""
        if self._group and group_request(self._address) != self._group:
            raise OSError("the interface was replaced")
        return True

    def _fill_slots(self) -> int:
        place = ctypes.c_void_p(self._received.ctypes.data)
        count: int = _libc.recvmmsg(self._socket.fileno(), place, _SLOTS, int(socket.MSG_DONTWAIT), None)
        if count < 0 and (code := ctypes.get_errno()) not in (errno.EAGAIN, errno.EINTR):
            raise OSError(code, os.strerror(code))
        return max(count, 0)


def group_request(address: UdpAddress) -> bytes:
    """A `struct ip_mreqn`."""
    assert address.interface
    return struct.pack("4s4xi", address.host.packed, socket.if_nametoindex(address.interface))
