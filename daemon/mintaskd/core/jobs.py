"""What the daemon is busy with, so that it can be waited for or ended."""

import os
import select
import socket
import threading
import traceback
from collections.abc import Callable
from typing import Self, TypeVar

from mintask_shared.base.errors import NO_BOX, Failure, describe
from mintask_shared.protocol.wire import Outcome

T = TypeVar("T")


class Job:
    """A box or a copy in progress. `ended` becomes readable when it is told to stop."""

    def __init__(self, session: str | None, forget: Callable[["Job"], None]) -> None:
        self.session = session
        self.ended = os.eventfd(0, os.EFD_CLOEXEC)
        self._forget = forget

    def is_unwanted(self, client: socket.socket) -> bool:
        poller = select.poll()
        poller.register(self.ended, select.POLLIN)
        poller.register(client, select.POLLRDHUP)
        return bool(poller.poll(0))

    def close(self) -> None:
        self._forget(self)
        os.close(self.ended)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Jobs:
    def __init__(self) -> None:
        self._running: set[Job] = set()
        self._closed = False
        self._changed = threading.Condition()

    def __len__(self) -> int:
        return len(self._running)

    def start(self, session: str | None = None) -> Job:
        with self._changed:
            if self._closed:
                cause = "it was told to stop just as this request came"
                raise Failure.of(NO_BOX, "the daemon is stopping", cause, "try again")
            job = Job(session, self._forget)
            self._running.add(job)
            return job

    def _forget(self, job: Job) -> None:
        with self._changed:
            self._running.remove(job)
            self._changed.notify_all()

    def close(self, force: bool) -> bool:
        """Take no more jobs. Without `force`, only if none is running."""
        with self._changed:
            self._closed = self._closed or force or not self._running
            return self._closed

    def end(self, session: str | None = None) -> None:
        """Stop a session's jobs, or all of them, and wait for them to go."""
        with self._changed:
            chosen = {job for job in self._running if session in (None, job.session)}
            for job in chosen:
                os.eventfd_write(job.ended, 1)
            self._changed.wait_for(lambda: chosen.isdisjoint(self._running), timeout=10)


def as_failure(error: Exception) -> Failure:
    """Whatever went wrong, in a form that a client can show."""
    if isinstance(error, Failure):
        return error
    if isinstance(error, OSError):
        fix = "put that right, then try again; `mintask doctor` checks the set-up"
        return Failure.of(NO_BOX, "the daemon could not carry that out", describe(error), fix)
    traceback.print_exception(error)
    fix = "please report it, with daemon.log from the state folder"
    return Failure.of(NO_BOX, "the daemon hit a bug", repr(error), fix)


def outcome_of(work: Callable[[], T]) -> T | Outcome:
    try:
        return work()
    except Exception as error:
        return Outcome.of(as_failure(error))
