"""`mintask` inside a box. It asks the daemon for a task's command, and runs that where it is.

This file is copied into each box, so it uses the standard library alone. It decides nothing:
a task could replace it and gain nothing by that.
"""

import json
import os
import signal
import socket
import sys
from binascii import a2b_base64, b2a_base64
from contextlib import suppress
from typing import Any

SOCKET = "/run/mintask/box.sock"
GRACE_SECONDS = 5


def _pack(data: bytes) -> str:
    return b2a_base64(data, newline=False).decode()


def _environment() -> dict[bytes, bytes]:
    """The caller's environment, less what Python and our own start-up script did to it."""
    with open("/proc/self/environ", "rb") as file:
        pairs = [entry.partition(b"=") for entry in file.read().split(b"\0") if entry]
    environment = {name: value for name, _, value in pairs if name != b"LD_LIBRARY_PATH"}
    if original := environment.pop(b"MINTASK_LIBRARY_PATH", None):
        environment[b"LD_LIBRARY_PATH"] = original
    return environment


def _ask(environment: dict[bytes, bytes]) -> Any:
    question = {
        "type": "Ask",
        "words": [_pack(os.fsencode(word)) for word in sys.argv[1:]],
        "environment": {n.decode(errors="replace"): _pack(v) for n, v in environment.items()},
        "terminal": os.isatty(0) and os.isatty(1),
    }
    body = json.dumps(question).encode()
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.connect(SOCKET)
        daemon.sendall(len(body).to_bytes(4) + body)
        with daemon.makefile("rb") as reply:
            return json.loads(reply.read(int.from_bytes(reply.read(4))))


def main() -> int:
    for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    environment = _environment()
    try:
        answer = _ask(environment)
    except (OSError, ValueError) as error:
        print(f"mintask: the daemon did not answer ({error}); try again", file=sys.stderr)
        return 125
    print(answer["message"], end="", file=sys.stderr, flush=True)
    for step in answer["steps"]:
        print(step["output"], end="", flush=True)
        if not step["command"]:
            continue
        # The last takes this process's place, so that signals reach it as they would any program.
        if (step is answer["steps"][-1] and not step["timeout"]) or not (child := os.fork()):
            os._exit(_become(step, environment))
        if code := _wait(child, step["timeout"]):
            return code
    return int(answer["code"])


def _family(known: set[int]) -> set[int]:
    """These processes and all that they started. They share our group, and so our terminal."""
    children: dict[int, list[int]] = {}
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            children.setdefault(int(file.read().rpartition(b")")[2].split()[1]), []).append(
                int(name)
            )
    found = list(known)
    for pid in found:
        found += children.pop(pid, [])
    return set(found)


def _wait(child: int, timeout: float | None) -> int:
    late: set[int] = set()

    def ring(*_: object) -> None:
        number = signal.SIGKILL if late else signal.SIGTERM
        late.update(_family(late or {child}))
        for pid in late:
            with suppress(OSError):
                os.kill(pid, number)

    signal.signal(signal.SIGALRM, ring)
    signal.setitimer(signal.ITIMER_REAL, min(timeout or 0, 1e9), GRACE_SECONDS)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    signal.alarm(0)
    if late:
        ring()  # On the host, the box would end with its task.
        print(f"mintask: the task's timeout of {timeout:g} s ran out", file=sys.stderr)
        return 124
    return code if code >= 0 else 128 - code


def _become(step: Any, environment: dict[bytes, bytes]) -> int:
    command = [a2b_base64(word) for word in step["command"]]
    given = {name.encode(): a2b_base64(value) for name, value in step["environment"].items()}
    try:
        if step["folder"]:
            os.chdir(step["folder"])
        os.execvpe(command[0], command, environment | given)
    except OSError as error:
        name = os.fsdecode(command[0])
        print(f"mintask: failed to execute {name!r}: {error.strerror}", file=sys.stderr, flush=True)
        return 127 if isinstance(error, FileNotFoundError) else 126


if __name__ == "__main__":
    sys.exit(main())
