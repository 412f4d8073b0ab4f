"""A box's stdio. A pipe is passed on as it is; all else is relayed through a new one.

A box could reopen a file that it was handed, for writing, through /proc. A pipe leads to no file.
"""

import os
import select
import signal
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from mintask import console
from mintask_shared.nofollow import by_descriptor, closing, write_all

if TYPE_CHECKING:
    import threading

CHUNK = 1 << 17


def in_background(fd: int = 0) -> bool:
    """Whether `fd` is our terminal and another job has it."""
    try:
        return os.tcgetpgrp(fd) != os.getpgrp()
    except OSError:
        return False


def wants_terminal(interactive: bool) -> bool:
    # Taking over the terminal from the background would stop us, and only some tasks need it.
    return os.isatty(0) and os.isatty(1) and (interactive or not in_background())


def _is_pipe(fd: int) -> bool:
    return os.readlink(by_descriptor(fd)).startswith("pipe:")


def in_thread(work: Callable[[], None]) -> "threading.Thread":
    import threading

    thread = threading.Thread(target=work, daemon=True)
    # Signals must reach the main thread, which is the one that acts on them.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    thread.start()
    signal.pthread_sigmask(signal.SIG_SETMASK, before)
    return thread


def read_input() -> bytes:
    """More of stdin, or nothing at its end. A terminal is read only while it is ours."""
    while True:
        try:
            return os.read(0, CHUNK)
        except BlockingIOError:
            select.select([0], [], [])
        except OSError:
            if not in_background():
                return b""
            time.sleep(0.1)


def relay_output(source: int, target: int) -> None:
    """Copy until the end. If the target fails, closing the source gives the task its SIGPIPE."""
    with closing(source):
        while True:
            try:
                data = os.read(source, CHUNK)
            except OSError:  # This is how a terminal ends.
                return
            try:
                if not data:
                    return
                write_all(target, data)
            except OSError as error:
                if not isinstance(error, ConnectionError):
                    console.remark(f"the task's output could not be written: {error.strerror}")
                return


class Pipes:
    """Stdio for a box that has no terminal."""

    def __init__(self) -> None:
        self._relays: list[Callable[[], None]] = []
        self._threads: list[threading.Thread] = []
        self._feed: int | None = None
        self._is_over = False
        self.fds = self._make()

    def _make(self) -> tuple[int, int, int]:
        stdin = 0
        if not _is_pipe(0):
            stdin, self._feed = os.pipe()
        stdout = self.output(1)
        # One pipe for one destination, or the two streams would arrive out of order.
        return stdin, stdout, stdout if os.path.sameopenfile(1, 2) else self.output(2)

    def output(self, fd: int) -> int:
        if _is_pipe(fd):
            return fd
        ours, theirs = os.pipe()
        self._relays.append(lambda: relay_output(ours, fd))
        return theirs

    def start(self) -> None:
        """Begin to relay, once the daemon has its own copies of the descriptors."""
        for fd in set(self.fds[1:]) - {self.fds[0], 1, 2}:
            os.close(fd)
        self._threads = [in_thread(relay) for relay in self._relays]
        if (feed := self._feed) is not None:
            in_thread(lambda: self._relay_input(feed))

    def _relay_input(self, feed: int) -> None:
        with closing(feed), suppress(OSError):
            while not self._is_over and (data := read_input()):
                write_all(feed, data)

    def finish(self) -> None:
        """Wait for the last output, and put back what the task did not read of a file."""
        self._is_over = True
        for thread in self._threads:
            thread.join()
        if self._feed is not None and stat.S_ISREG(os.fstat(0).st_mode):
            unread = sum(map(len, iter(lambda: os.read(self.fds[0], CHUNK), b"")))
            with suppress(OSError):
                os.lseek(0, -unread, os.SEEK_CUR)

    def leave(self) -> None:
        """Give the user's terminal back. Pipes never took it."""

    def enter(self) -> None:
        """Take the user's terminal, if that is needed."""
