"""A dead man's handle: `python tether.py SECONDS COMMAND...`, started in a session of its own.

The command and its descendants are killed once standard input closes, says STOP, or is silent for SECONDS. So they
end with a worker that is killed, frozen or cut off. (PR_SET_PDEATHSIG would reach only DVC, and not its stages.)
"""

import os
import select
import signal
import subprocess
import sys
import threading

CARRY_ON = b"."
STOP = b"!"


def _watch(patience_s: float, command: "subprocess.Popen[bytes]") -> None:
    while select.select([sys.stdin], [], [], patience_s)[0] and os.read(sys.stdin.fileno(), 1) == CARRY_ON:
        pass
    _kill_group(command)


def _kill_group(command: "subprocess.Popen[bytes]") -> None:
    try:
        os.killpg(command.pid, signal.SIGKILL)
    except ProcessLookupError:
        return


def main() -> None:
    command = subprocess.Popen(sys.argv[2:], stdin=subprocess.DEVNULL, process_group=0)
    threading.Thread(target=_watch, args=(float(sys.argv[1]), command), daemon=True).start()
    status = command.wait()
    # A command that was killed leaves its children running.
    _kill_group(command)
    sys.exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    main()
