"""A box's stdio. A pipe is passed on as it is; all else is relayed through a new one.

A box could reopen a file that it was handed, for writing, through /proc. A pipe leads to no file.
"""

import os
import select
import signal
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from mintask_shared.base.errors import NO_BOX, Failure, describe
from mintask_shared.fs.nofollow import by_descriptor, closing, is_pipe, write_all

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
    """Only an interactive task insists on a terminal that another job or run is using."""
    if not (os.isatty(0) and os.isatty(1)):
        return False
    return (not in_background() and _claim_terminal()) or interactive


def _claim_terminal() -> bool:
    """Under `make -j`, a second run would save the first's raw mode, and later restore that."""
    import fcntl

    try:
        # Opened afresh, because runs that share a descriptor would share its lock.
        held_until_exit = os.open(by_descriptor(0), os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
        fcntl.flock(held_until_exit, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True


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


def _wait_for_a_line() -> None:
    """Take only whole lines from a terminal that we share. Single keys are for a pager."""
    import termios

    with suppress(termios.error):
        while select.select([0], [], []) and not termios.tcgetattr(0)[3] & termios.ICANON:
            time.sleep(0.1)


def chunks(source: int) -> Iterator[bytes]:
    with suppress(OSError):  # This is how a terminal ends.
        yield from iter(lambda: os.read(source, CHUNK), b"")


class Pipes:
    """Stdio for a box that has no terminal."""

    def __init__(self) -> None:
        self._relays: list[Callable[[], None]] = []
        self._threads: list[threading.Thread] = []
        self._feed: int | None = None
        self._is_over = False
        self.saw_ctrl_c = False
        self._lost_output: OSError | None = None
        self.fds = self._make()

    def _make(self) -> tuple[int, int, int]:
        stdin, stdout = self.input(), self.output(1)
        # One pipe for one destination, or the two streams would arrive out of order.
        return stdin, stdout, stdout if os.path.sameopenfile(1, 2) else self.output(2)

    def input(self) -> int:
        if is_pipe(0):
            return 0
        theirs, self._feed = os.pipe()
        return theirs

    def output(self, fd: int) -> int:
        if is_pipe(fd):
            return fd
        ours, theirs = os.pipe()
        self._relays.append(lambda: self._relay_output(ours, fd))
        return theirs

    def _relay_output(self, source: int, target: int) -> None:
        with closing(source):  # If the target has failed, this gives the task its SIGPIPE.
            self._copy(source, target)

    def _copy(self, source: int, target: int) -> bool:
        try:
            for data in chunks(source):
                write_all(target, data)
        except OSError as error:
            if not isinstance(error, ConnectionError):  # A reader may leave when it has enough.
                self._lost_output = error
            return False
        return True

    def start(self) -> None:
        """Begin to relay, once the daemon has its own copies of the descriptors."""
        for fd in set(self.fds[1:]) - {self.fds[0], 1, 2}:
            os.close(fd)
        self._threads = [in_thread(relay) for relay in self._relays]
        if (feed := self._feed) is not None:
            in_thread(lambda: self._relay_input(feed))

    def _relay_input(self, feed: int) -> None:
        is_terminal = os.isatty(0)
        with closing(feed), suppress(OSError):
            while not self._is_over:
                if is_terminal:
                    _wait_for_a_line()
                if not (data := read_input()):
                    return
                write_all(feed, data)

    def finish(self) -> None:
        """Wait for the last output, and put back what the task did not read of a file."""
        self._is_over = True
        for thread in self._threads:
            thread.join()
        if self._feed is not None and stat.S_ISREG(os.fstat(0).st_mode):
            with suppress(OSError):
                os.lseek(0, -sum(map(len, chunks(self.fds[0]))), os.SEEK_CUR)
        if self._lost_output:
            cause, fix = describe(self._lost_output), "put that right, and run the task again"
            raise Failure.of(NO_BOX, "the task's output could not be written", cause, fix)

    def leave(self) -> None:
        """Give the user's terminal back. Pipes never took it."""

    def enter(self) -> None:
        """Take the user's terminal, if that is needed."""
