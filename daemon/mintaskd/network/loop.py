"""One thread that takes turns among a box's connections.

A strand is a generator. It tries a call that cannot block, and yields when that must wait. It may
be woken for no reason, so it always tries again. A short connection has a few hundred
microseconds to spend in the daemon, and asyncio alone would use them up.
"""

import os
import select
import socket
import threading
import time
from collections.abc import Generator
from enum import Enum, auto
from typing import TypeVar

T = TypeVar("T")

_TICK_SECONDS = 0.1
_CHANGES = select.EPOLLIN | select.EPOLLOUT | select.EPOLLET


class Until(Enum):
    NEWS = auto()  # One of its sockets changes, or `wake` is called.
    TICK = auto()  # That, or a moment passes: for a strand with a deadline.
    TURN = auto()  # Every other strand has had a turn.


Steps = Generator[Until, None, T]
Strand = Steps[None]


class Loop:
    current: Strand

    def __init__(self) -> None:
        self._poller = select.epoll()
        self._bell = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
        self._poller.register(self._bell, select.EPOLLIN | select.EPOLLET)
        self._strands: set[Strand] = set()
        self._by_socket: dict[int, Strand] = {}
        self._due: dict[Strand, None] = {}  # A set that keeps its order.
        self._ticking: dict[Strand, None] = {}
        self._next_tick = 0.0
        self._woken: list[Strand] = []
        self._lock = threading.Lock()  # For the bell and the woken, which other threads touch.

    def start(self, strand: Strand) -> None:
        self._strands.add(strand)
        self._due[strand] = None

    def watch(self, sock: socket.socket, events: int = _CHANGES) -> None:
        """Wake the current strand whenever this socket changes, until it is closed."""
        self._poller.register(sock, events | select.EPOLLET)
        self._by_socket[sock.fileno()] = self.current

    def wake(self, *strands: Strand) -> None:
        """Any thread may call this, at any time."""
        with self._lock:
            if not self._poller.closed:
                self._woken += strands
                os.eventfd_write(self._bell, 1)

    def wake_all(self) -> None:
        self._due |= dict.fromkeys(self._strands)

    @property
    def is_busy(self) -> bool:
        return bool(self._strands)

    def turn(self, patience: float | None = None) -> None:
        """Wait for news, then let each strand that has any take a step."""
        if self._due:
            patience = 0
        elif self._ticking:
            patience = _TICK_SECONDS
        for fd, _ in self._poller.poll(patience, 256):
            if fd == self._bell:
                with self._lock:
                    self._due |= dict.fromkeys(self._woken)
                    self._woken.clear()
            else:
                self._due[self._by_socket[fd]] = None
        if self._ticking and (now := time.monotonic()) >= self._next_tick:
            self._due |= self._ticking
            self._next_tick = now + _TICK_SECONDS
        due, self._due = self._due, {}
        for self.current in due:
            self._ticking.pop(self.current, None)
            match next(self.current, None):
                case None:
                    self._strands.discard(self.current)
                case Until.TICK:
                    self._ticking[self.current] = None
                case Until.TURN:
                    self._due[self.current] = None

    def end_strands(self) -> None:
        """End every strand where it stands, so that each closes what it holds."""
        while self._strands:
            self._strands.pop().close()
        for waiting in (self._by_socket, self._due, self._ticking):
            waiting.clear()

    def close(self) -> None:
        self.end_strands()
        with self._lock:
            self._poller.close()
            os.close(self._bell)


def before(deadline: float, what: str) -> Until:
    """What a strand yields to wait no longer than this."""
    if time.monotonic() > deadline:
        raise TimeoutError(what)
    return Until.TICK
