"""Passing the client's signals to the task, one byte each."""

import os
import select
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from mintask_shared.base.errors import Failure

FORWARDED = (
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
)


def _handle(handler: Callable[[int], None]) -> None:
    for number in FORWARDED:
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, lambda received, _: handler(received))


@contextmanager
def forwarded(
    daemon: socket.socket,
    leave: Callable[[], None] = lambda: None,
    enter: Callable[[], None] = lambda: None,
) -> Iterator[None]:
    """Forward signals within the block. `leave` and `enter` are called around a suspension."""

    def send(number: int) -> None:
        with suppress(OSError):
            daemon.send(bytes([number]), socket.MSG_DONTWAIT)

    def suspend(*_: object) -> None:
        send(signal.SIGSTOP)
        leave()
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, suspend)
        enter()
        send(signal.SIGCONT)

    def give_up(number: int) -> None:
        raise Failure(128 + number)

    def forward(number: int) -> None:
        if select.select([daemon], [], [], 0)[0]:  # The outcome is in: the task has gone.
            give_up(number)
        send(number)

    _handle(forward)
    before = signal.signal(signal.SIGTSTP, suspend)
    signal.signal(signal.SIGCONT, lambda *_: enter())
    try:
        yield
    finally:
        # The task is gone. From here a signal ends us, by a way that restores the terminal.
        _handle(give_up)
        signal.signal(signal.SIGTSTP, before)
        signal.signal(signal.SIGCONT, signal.SIG_DFL)


def die_if_interrupted(code: int, we_took_the_key: bool = False) -> None:
    """A shell stops a loop or a script only if its child dies of SIGINT. It still shows 130."""
    is_under_a_shell = os.isatty(0) and os.getsid(0) != os.getpid()
    if code == 128 + signal.SIGINT and is_under_a_shell:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        # In raw mode Ctrl-C came to us alone. The terminal would have sent it to the whole job.
        os.kill(0 if we_took_the_key else os.getpid(), signal.SIGINT)
