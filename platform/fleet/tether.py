"""A dead man's handle: runs a command for only as long as its owner wants it.

Standard input is a pipe from the owner. The command ends when the pipe says STOP, stays silent for too long, or closes,
which it does however the owner dies. Whatever the command has started goes with it; PR_SET_PDEATHSIG would reach only
the command itself.
"""

import os
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress

CARRY_ON = b"."
STOP = b"!"


def tethered(command: Sequence[str], *, patience_s: float = 0, grace_s: float = 0) -> list[str]:
    """With `patience_s`, it needs CARRY_ON that often. With `grace_s`, SIGTERM comes that long before SIGKILL."""
    return [sys.executable, "-I", "-S", __file__, str(patience_s), str(grace_s), *command]


def _watch(command: "subprocess.Popen[bytes]", patience_s: float, grace_s: float) -> None:
    while select.select([sys.stdin], [], [], patience_s or None)[0] and os.read(sys.stdin.fileno(), 1) == CARRY_ON:
        pass
    if grace_s:
        command.terminate()
        with suppress(subprocess.TimeoutExpired):
            command.wait(grace_s)
    command.kill()


def _main() -> None:
    command = subprocess.Popen(sys.argv[3:], stdin=subprocess.DEVNULL, process_group=0)
    signal.signal(signal.SIGTERM, lambda *_: command.terminate())
    threading.Thread(target=_watch, args=(command, *map(float, sys.argv[1:3])), daemon=True).start()
    status = command.wait()
    with suppress(ProcessLookupError):
        os.killpg(command.pid, signal.SIGKILL)
    sys.exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    _main()
