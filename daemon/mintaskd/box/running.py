"""The life of one box: start it, pass signals in, and see that nothing of it remains."""

import errno
import os
import re
import select
import signal
import socket
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from mintask_shared.base.errors import NOT_RUNNABLE, Failure, Problem
from mintask_shared.fs.nofollow import closing
from mintask_shared.protocol.wire import Outcome
from mintaskd.box import bubblewrap
from mintaskd.box.fixtures import LAUNCHER
from mintaskd.box.plan import Plan
from mintaskd.core import kernel
from mintaskd.core.jobs import Job

_WATCH_MILLISECONDS = 500
_KILLED = 128 + signal.SIGKILL
_NOT_FATAL = (signal.SIGSTOP, signal.SIGCONT, signal.SIGWINCH)


class Stdio(NamedTuple):
    stdin: int
    stdout: int
    stderr: int

    @property
    def is_terminal(self) -> bool:
        return os.isatty(self.stdin)


class Supervision(NamedTuple):
    """Who may steer a box. Each byte from a client is a signal, and its leaving ends the box."""

    job: Job
    clients: Sequence[socket.socket] = ()


def run(
    bwrap: str,
    plan: Plan,
    stdio: Stdio,
    supervision: Supervision,
    started: Callable[[], None] = lambda: None,
) -> Outcome:
    """Run a plan to its end. The calling thread is confined for good, and must not be reused."""
    kernel.cut_off_abstract_sockets()
    with ExitStack() as stack:
        arguments = bubblewrap.Arguments(plan, stack)
        status = arguments.memory_file(b"")
        group = stack.enter_context(_tethered_group())
        # The task takes the terminal in a session of its own. Bubblewrap stays outside that
        # session, where no Ctrl-C can reach it.
        launcher = [LAUNCHER, *(["-c"] if stdio.is_terminal else []), "--"]
        command = [bwrap, *arguments.options, "--json-status-fd", status, "--"]
        process = _spawn([*command, *launcher, *plan.command], stdio, arguments.fds, group, plan)
        try:
            started()
            ending = _supervise(process.pid, _Task(int(status)), supervision, stdio.is_terminal)
        finally:
            os.killpg(group, signal.SIGKILL)
            process.wait()
        code = _reported(int(status), "exit-code")
    if ending is not None:
        return ending
    # Bubblewrap's own exit status is 1 for its failures too. It reports one only if the task ran.
    if code is None:
        raise bubblewrap.diagnose(bwrap)
    return Outcome(code)


def _spawn(
    command: list[str], stdio: Stdio, fds: list[int], group: int, plan: Plan
) -> subprocess.Popen[bytes]:
    try:
        # An empty environment: bubblewrap starts on the host, and a box can read its /proc/1.
        return subprocess.Popen(
            command,
            stdin=stdio.stdin,
            stdout=stdio.stdout,
            stderr=stdio.stderr,
            env={},
            pass_fds=fds,
            process_group=group,
            umask=plan.umask,
        )
    except OSError as error:
        if error.errno != errno.E2BIG:
            raise
        cause = "it is past the kernel's limit, which is 128 KiB for one word"
        raise Failure.of(NOT_RUNNABLE, "the command is too long", cause, "shorten it") from None


@contextmanager
def _tethered_group() -> Iterator[int]:
    """A process group that is killed whole if the daemon dies.

    --die-with-parent takes hold only once a box is built, so a daemon killed before that would
    leave it running. This group's leader waits on a pipe that closes with the daemon.
    """
    tether = ["/bin/sh", "-c", "read line; kill -s KILL 0"]
    leader = subprocess.Popen(tether, stdin=subprocess.PIPE, env={}, process_group=0)
    try:
        with leader:
            yield leader.pid
    finally:
        # The box's init is ours to reap now, and it goes only after every process in the box.
        with suppress(ChildProcessError):
            while True:
                os.waitpid(-leader.pid, 0)


def _supervise(pid: int, task: "_Task", supervision: Supervision, terminal: bool) -> Outcome | None:
    """Wait for bubblewrap to exit, or return the reason to end the box first."""
    clients = {client.fileno(): client for client in supervision.clients}
    with closing(os.pidfd_open(pid)) as exited:
        poller = select.poll()
        for fd in (exited, supervision.job.ended, *clients):
            poller.register(fd, select.POLLIN)
        while True:
            if not (ready := poller.poll(_WATCH_MILLISECONDS if terminal else None)):
                task.wake_if_it_stopped_itself()
                continue
            fd = ready[0][0]
            if fd == exited:
                return None
            if fd == supervision.job.ended:
                return _ended("the daemon was stopped, or the session destroyed")
            try:
                (number,) = clients[fd].recv(1)
            except (ConnectionError, ValueError):
                return _ended("its client went away")
            task.signal(number)
            if not task.has_started and number not in _NOT_FATAL:
                return Outcome(128 + min(number, signal.NSIG))


def _ended(cause: str) -> Outcome:
    return Outcome(_KILLED, (Problem("the box was ended", cause, "run it again"),))


def _reported(status: int, field: str) -> int | None:
    found = re.search(rf'"{field}": (\d+)', os.pread(status, 4096, 0).decode())
    return int(found[1]) if found else None


class _Task:
    """The task's first process: the child of the box's init that knows itself as process 2."""

    def __init__(self, status: int) -> None:
        self._status = status
        self._pid = 0
        self._is_held = False
        self.has_started = False

    def _look(self) -> bytes:
        init = _reported(self._status, "child-pid")
        is_task = re.compile(rf"^PPid:\t{init}$.*^NSpid:[\t\d]*\t2$".encode(), re.M | re.S).search
        for pid in (
            [self._pid] if self._pid else map(int, filter(str.isdecimal, os.listdir("/proc")))
        ):
            with suppress(OSError):
                if is_task(state := Path(f"/proc/{pid}/status").read_bytes()):
                    self._pid = pid
                    return state
        return b""

    def signal(self, number: int) -> None:
        """Signal its process group, as a terminal would. It has none until it has started."""
        self._is_held = number == signal.SIGSTOP or (self._is_held and number != signal.SIGCONT)
        if 0 < number < signal.NSIG and self._look():
            with suppress(OSError):
                os.killpg(self._pid, number)
                self.has_started = True

    def wake_if_it_stopped_itself(self) -> None:
        """Some programs answer Ctrl-Z with SIGSTOP, and no shell is there to type `fg` into."""
        if not self._is_held and b"\nState:\tT" in self._look():
            self.signal(signal.SIGCONT)
