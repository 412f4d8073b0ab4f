"""What every relay between the user and a box needs."""

import os
from collections.abc import Iterator
from contextlib import suppress

CHUNK = 1 << 17


def in_background(fd: int = 0) -> bool:
    """Whether `fd` is our terminal and another job has it."""
    try:
        return os.tcgetpgrp(fd) != os.getpgrp()
    except OSError:
        return False


def chunks(source: int) -> Iterator[bytes]:
    with suppress(OSError):  # This is how a terminal ends.
        yield from iter(lambda: os.read(source, CHUNK), b"")
