"""ssh's ProxyCommand: connects to the daemon's socket, hands that to ssh, and exits.

It runs as a script, once for every ssh call, so it imports as little as it can. Printed Host
blocks name this file, and those of the first release give no session.
"""

import _socket
import os
import sys

_ATTEMPTS = 10


def _connect(path: str, session: str | None) -> _socket.socket:
    connection = _socket.socket(_socket.AF_UNIX)
    if session is not None:
        # The user name would do, but ssh takes that from an earlier `Host *` if it can.
        connection.bind(f"\0mintask-session/{session}/{os.urandom(8).hex()}")
    folder = os.open(os.path.dirname(path), os.O_PATH)
    connection.connect(f"/proc/self/fd/{folder}/{os.path.basename(path)}")
    # The daemon looks at this process to see that it is in no box, so stay until it has.
    if not connection.recv(1, _socket.MSG_PEEK):
        raise ConnectionError("it hung up")
    return connection


def _start_daemon(path: str) -> None:
    import subprocess

    state_home = os.path.dirname(os.path.dirname(path))
    failed = subprocess.call(
        [sys.executable, "-EP", "-m", "mintask", "daemon", "start"],
        cwd="/",
        env={**os.environ, "XDG_STATE_HOME": state_home},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    )
    if failed:
        sys.exit(failed)  # It has said why.


def _reach(path: str, session: str | None) -> _socket.socket:
    """There may be no daemon, or one that is just leaving."""
    for _ in range(_ATTEMPTS):
        try:
            return _connect(path, session)
        except (FileNotFoundError, ConnectionError):
            _start_daemon(path)
    return _connect(path, session)


def main(path: str, session: str | None = None) -> None:
    connection = _reach(path, session)
    descriptor = connection.fileno().to_bytes(4, sys.byteorder)
    _socket.socket(fileno=1).sendmsg(
        [b"\0"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)]
    )


if __name__ == "__main__":
    try:
        main(*sys.argv[1:3])
    except OSError as error:
        sys.exit(f"mintask: cannot reach the daemon ({error}); run `mintask doctor`")
    os._exit(0)
