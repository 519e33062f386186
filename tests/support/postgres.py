"""A PostgreSQL server of one's own."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support.waiting import wait_for


def postgres_programs():
    """The folder of the server's programs, which Debian keeps off PATH. None if it is not installed."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(path).resolve().parent for path in found if path), None)


@contextmanager
def postgres(*, durable=False):
    """Yields the address of an empty database on loopback."""
    programs = postgres_programs()
    # The server refuses to run as root, so its folder must lie where another user can reach it.
    user = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="fleetloop-postgres-") as folder:
        if user:
            shutil.chown(folder, user)
        quietly = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        create = [programs / "initdb", "--username=fleetloop", "--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8"]
        subprocess.run([*create, "--no-sync", "data"], check=True, **quietly)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        serve = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        server = subprocess.Popen(serve + ([] if durable else ["-F"]), **quietly)
        url = f"postgres://fleetloop@127.0.0.1:{port}/postgres"
        try:
            wait_for(lambda: _answers(url))
            yield url
        finally:
            server.send_signal(signal.SIGINT)  # This one does not wait for clients to leave.
            server.wait()


def _answers(url):
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True
