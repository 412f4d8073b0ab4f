"""Telling when Ctrl-Z on a box's terminal is meant for the whole run."""

import fcntl
import os
import signal
import sys
import termios
from contextlib import suppress

_TIOCGSID = 0x5429
_LOCAL_FLAGS, _CHARACTERS = 3, 6


def would_be_lost(master: int, keys: bytes) -> bool:
    """Whether these keys suspend the task itself, with no shell in the box to take over.

    The kernel discards the signal then. The user expects their own shell's prompt.
    """
    with suppress(OSError, termios.error):
        settings = termios.tcgetattr(master)
        suspend = settings[_CHARACTERS][termios.VSUSP]
        if suspend == b"\0" or suspend not in keys or not settings[_LOCAL_FLAGS] & termios.ISIG:
            return False
        leader = int.from_bytes(fcntl.ioctl(master, _TIOCGSID, bytes(4)), sys.byteorder)
        with open(f"/proc/{leader}/status", "rb") as status:
            masks = [row.split()[1] for row in status if row.startswith((b"SigIgn", b"SigCgt"))]
        is_handled = any(int(mask, 16) >> (signal.SIGTSTP - 1) & 1 for mask in masks)
        return os.tcgetpgrp(master) == leader and not is_handled
    return False
