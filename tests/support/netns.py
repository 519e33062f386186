"""Network namespaces and veth pairs. They have no names, so nothing outlives the process that made them.

with Namespace() as car, Namespace() as depot:
    car.connect("wan", "lan", depot)
    car.ip("address add 10.0.0.2/24 dev wan")
    with car.entered():
        ...  # Sockets, threads and processes started here belong to `car`, and stay there.
"""

import ctypes
import os
import subprocess
import sys
from contextlib import contextmanager

from tests.support.machine import lacking, require
from tests.support.waiting import wait_for

_CLONE_NEWNET = 0x40000000
_OWN = "/proc/thread-self/ns/net"
_libc = ctypes.CDLL(None, use_errno=True)


def _check(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextmanager
def _returning():
    home = os.open(_OWN, os.O_RDONLY)
    try:
        yield home
    finally:
        if os.fstat(home).st_ino != os.stat(_OWN).st_ino:  # noqa: PTH116
            _check(_libc.setns(home, _CLONE_NEWNET))
        os.close(home)


class Namespace:
    """An empty network with its loopback up. Making one skips the test where that is not allowed."""

    def __init__(self):
        require("ip", root=True)
        with _returning():
            if _libc.unshare(_CLONE_NEWNET) != 0:
                lacking("needs the right to make network namespaces")
            self._descriptor = os.open(_OWN, os.O_RDONLY)
        self.ip("link set lo up")

    @contextmanager
    def entered(self):
        """Move the calling thread alone."""
        with _returning():
            _check(_libc.setns(self._descriptor, _CLONE_NEWNET))
            yield self

    def ip(self, words):
        with self.entered():
            return ip(words)

    def connect(self, name, peer_name, peer=None):
        """A cable from `name` to `peer_name`, which lies in `peer` or else here. Taking either end down pulls it."""
        peer = peer or self
        place = f"/proc/{os.getpid()}/fd/{peer._descriptor}"
        self.ip(f"link add name {name} up type veth peer name {peer_name} netns {place}")
        peer.ip(f"link set dev {peer_name} up")
        wait_for(lambda: "state UP" in self.ip(f"link show dev {name}"))
        wait_for(lambda: "state UP" in peer.ip(f"link show dev {peer_name}"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._descriptor)


def ip(words):
    return subprocess.run(["ip", *words.split()], check=True, stdout=subprocess.PIPE, text=True).stdout


def isolated_python(*arguments):
    """The command that runs Python in a network of its own, as root of a user namespace: it needs no privileges."""
    return ["unshare", "--map-root-user", "--net", sys.executable, *map(str, arguments)]
