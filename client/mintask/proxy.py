"""ssh's ProxyCommand: connects to the daemon's socket, hands that to ssh, and exits.

It runs as a script, once for every ssh call, so it imports as little as it can.
"""

import _socket
import os
import sys


def _connect(path: str) -> _socket.socket:
    folder = os.open(os.path.dirname(path), os.O_PATH)
    connection = _socket.socket(_socket.AF_UNIX)
    connection.connect(f"/proc/self/fd/{folder}/{os.path.basename(path)}")
    # The daemon looks at this process to see that it is in no box, so stay until it has.
    if not connection.recv(1, _socket.MSG_PEEK):
        raise ConnectionError("it hung up")
    return connection


def _start_daemon(path: str) -> int:
    import subprocess

    state_home = os.path.dirname(os.path.dirname(path))
    return subprocess.call(
        [sys.executable, "-EP", "-m", "mintask", "daemon", "start"],
        cwd="/",
        env={**os.environ, "XDG_STATE_HOME": state_home},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    )


def main(path: str) -> int:
    try:
        connection = _connect(path)
    except OSError:
        if failed := _start_daemon(path):
            return failed
        connection = _connect(path)
    descriptor = connection.fileno().to_bytes(4, sys.byteorder)
    _socket.socket(fileno=1).sendmsg(
        [b"\0"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptor)]
    )
    return 0


if __name__ == "__main__":
    try:
        os._exit(main(sys.argv[1]))
    except OSError as error:
        sys.exit(f"mintask: cannot reach the daemon ({error}); run `mintask doctor`")
