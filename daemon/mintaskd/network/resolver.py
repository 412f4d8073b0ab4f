"""Looking allowed names up as the host does, without holding up a box's other connections."""

import queue
import socket
import threading
import time
from contextlib import suppress

from mintaskd.network.loop import Loop, Steps, Strand, before

MOST_THREADS = 8
MOST_ADDRESSES = 16

# An answer this quick came from a file or a cache, and the hand-over to a thread would cost more
# than the next. That guess lasts only a moment, since a wrong one holds up the box.
_QUICK_SECONDS = 0.001
_STAYS_QUICK_SECONDS = 0.5


class _Lookup:
    def __init__(self, name: str) -> None:
        self.name = name
        self.waiting: set[Strand] = set()
        self.result: list[str] | OSError | None = None


class Resolver:
    """Connections that ask for a name while it is being looked up share the answer."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._pending: dict[str, _Lookup] = {}
        self._queue: queue.SimpleQueue[_Lookup | None] = queue.SimpleQueue()
        self._quick_until: dict[str, float] = {}
        self._threads = 0
        self._lock = threading.Lock()

    def addresses(self, name: str, deadline: float) -> Steps[list[str]]:
        if time.monotonic() < self._quick_until.pop(name, 0):
            result = self._timed(name)
        else:
            result = yield from self._in_a_thread(name, deadline)
        if isinstance(result, OSError):
            raise OSError(result.errno, result.strerror)
        return result

    def _timed(self, name: str) -> list[str] | OSError:
        began = time.monotonic()
        result = _look_up(name)
        if time.monotonic() - began < _QUICK_SECONDS:
            self._quick_until[name] = began + _STAYS_QUICK_SECONDS
        return result

    def _in_a_thread(self, name: str, deadline: float) -> Steps[list[str] | OSError]:
        strand = self._loop.current
        with self._lock:
            if (lookup := self._pending.get(name)) is None:
                lookup = self._pending[name] = _Lookup(name)
                self._queue.put(lookup)
            lookup.waiting.add(strand)
        if self._threads < min(len(self._pending), MOST_THREADS):
            with suppress(RuntimeError):  # With no thread to be had, the deadline ends the wait.
                threading.Thread(target=self._work, daemon=True).start()
                self._threads += 1
        try:
            while lookup.result is None:
                yield before(deadline, "the name server does not answer")
        finally:
            with self._lock:
                lookup.waiting.discard(strand)
        return lookup.result

    def _work(self) -> None:
        while lookup := self._queue.get():
            with self._lock:
                if not lookup.waiting:
                    del self._pending[lookup.name]
                    continue
            result = self._timed(lookup.name)
            with self._lock:
                lookup.result = result
                del self._pending[lookup.name]
                waiting = list(lookup.waiting)
            self._loop.wake(*waiting)

    def close(self) -> None:
        """A look-up cannot be interrupted, so its thread is left to end by itself."""
        for _ in range(self._threads):
            self._queue.put(None)


def _look_up(name: str) -> list[str] | OSError:
    try:
        found = socket.getaddrinfo(name.encode(), None, type=socket.SOCK_STREAM)
    except OSError as error:
        return error
    return list(dict.fromkeys(str(place[0]) for *_, place in found))[:MOST_ADDRESSES]
