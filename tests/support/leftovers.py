"""Runs a command, and fails if any process that it started outlives it."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def run(command, grace=10):
    # Orphans come to this process, daemons too, so every leftover is a child of it.
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError("cannot adopt orphans")
    child = subprocess.Popen(command)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The command gets it too, and tidies up.
    while (ended := os.wait())[0] != child.pid:
        pass
    give_up = time.monotonic() + grace
    while _children() and time.monotonic() < give_up:
        if not os.waitpid(-1, os.WNOHANG)[0]:
            time.sleep(0.02)
    were_left = bool(_children())
    while left := _children():
        for pid in left:
            words = Path(f"/proc/{pid}/cmdline").read_text(errors="replace").split("\0")
            print("Left running:", pid, *words, file=sys.stderr)
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    return os.waitstatus_to_exitcode(ended[1]) or int(were_left)


def _children():
    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if b"\nPPid:\t%d\n" % os.getpid() in status.read_bytes():
                found.append(int(status.parent.name))
    return found


if __name__ == "__main__":
    sys.exit(run(sys.argv[1:]))
