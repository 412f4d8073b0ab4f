"""What a process holds, as /proc tells it."""

import os
import re
from contextlib import suppress
from pathlib import Path


def children_of(pid):
    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"PPid:\t{pid}\n" in status.read_text():
                found.append(int(status.parent.name))
    return found


def held_by(pid):
    """Its descriptors, threads and children."""
    counts = (len(os.listdir(f"/proc/{pid}/{part}")) for part in ("fd", "task"))
    return *counts, len(children_of(pid))


def kibibytes_of(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
