"""`mintask run` inside a box: a socket of that box's own, which answers with a command.

The command runs in the box that asked, so nothing is ever mounted or started from here.
"""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from msgspec import field
from msgspec.structs import replace

from mintask_shared import __version__
from mintask_shared.base import places
from mintask_shared.base.errors import REFUSED, Failure
from mintask_shared.base.modes import NetworkMode
from mintask_shared.base.report import render
from mintask_shared.base.text import shell_line
from mintask_shared.fs.nofollow import closing
from mintask_shared.protocol import wire
from mintask_shared.state.runlog import Recorder
from mintask_shared.state.store import Store, draft_name
from mintask_shared.tasks import arguments, options
from mintaskd.box import fixtures
from mintaskd.box.plan import Bind
from mintaskd.core import listeners
from mintaskd.core.jobs import as_failure
from mintaskd.core.request import Request
from mintaskd.enforce.approval import enforce, read_task, read_task_file
from mintaskd.enforce.sources import Opener
from mintaskd.run import command

# Only the newest runs are kept, so a box must not be able to push the others out of the log.
MOST_RECORDS = 32
_PATIENCE_SECONDS = 5
_USAGE = """\
usage, inside a box: mintask run TASK [--ARG VALUE...] [-- WORD...]
                     mintask list

example:
  mintask run test
"""


class Ask(wire.Message, frozen=True):
    """All that a box may send. It has no field for a verdict, a lane or a workspace."""

    words: tuple[bytes, ...]
    environment: dict[str, bytes]
    terminal: bool


class Answer(wire.Message, frozen=True):
    code: int = 0
    message: str = ""
    output: str = ""
    command: tuple[bytes, ...] = ()
    environment: dict[str, bytes] = field(default_factory=dict)
    folder: str = ""


@contextmanager
def listening(store: Store, outer: Request, network: bool, opener: Opener) -> Iterator[Bind]:
    """Serve the box that `outer` asked for, on a socket to be mounted in it."""
    name = draft_name()
    with closing(store.open("boxes", create=True)) as folder:
        listener = listeners.listen(folder, name)
        try:
            lane = _Lane(store, outer, network)
            threading.Thread(target=lane.serve, args=(listener.dup(),), daemon=True).start()
            yield Bind(places.BOX_SOCKET, opener.own_socket(folder, name), read_only=True)
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            listener.close()
            with suppress(FileNotFoundError):
                os.unlink(name, dir_fd=folder)


class _Lane:
    def __init__(self, store: Store, outer: Request, network: bool) -> None:
        self._store = store
        self._network = network
        self._session = outer.session.name if outer.session else None
        self._records = 0
        # A descriptor of our own, since an answer may still be under way when the box ends.
        self._request = Request(
            lane="box", workspace=os.dup(outer.workspace), project=outer.project, home=outer.home
        )

    def serve(self, listener: socket.socket) -> None:
        """One question at a time, so that a box can tie up only this thread."""
        with listener, closing(self._request.workspace), suppress(OSError):
            while True:
                with listener.accept()[0] as guest, suppress(OSError):
                    guest.settimeout(_PATIENCE_SECONDS)
                    wire.send(guest, self._reply(guest))

    def _reply(self, guest: socket.socket) -> Answer:
        try:
            try:
                return self._answer(wire.receive(guest, Ask))
            except wire.ProtocolError as error:
                raise _host_only("a bad request", str(error), "run", "TASK") from None
        except Exception as error:
            failure = as_failure(error)
            return Answer(failure.code, render(failure.problems))

    def _answer(self, ask: Ask) -> Answer:
        flags = options.Options()
        given = [os.fsdecode(word) for word in ask.words]
        run = options.split(given, flags, *options.RUN)
        words = [] if run else options.take(given, flags)
        if flags.directory is not None:
            raise _host_only("-C", "a box has only its own project", *given)
        if run:
            return self._run(run[0], run[1:], flags, ask)
        if words == ["list"]:
            tasks, faults = read_task_file(self._request).sound_tasks()
            return Answer(0, render(faults), arguments.listing(tasks))
        if words == ["--version"]:
            return Answer(output=f"mintask {__version__}\n")
        if flags.help or not words or words[0] in ("run", "task"):
            return Answer(output=_USAGE) if flags.help else Answer(2, _USAGE)
        raise _host_only(
            f"mintask {words[0]}", "only `run TASK` and a plain `list` work inside a box", *given
        )

    def _run(self, name: str, words: list[str], flags: options.Options, ask: Ask) -> Answer:
        task = read_task(self._request, name)
        declared = (variable for variable in task.variables if variable.value is not None)
        defaults = {variable.name: str(variable.value).encode() for variable in declared}
        request = replace(
            self._request,
            task=name,
            words=tuple(words),
            terminal=ask.terminal,
            variables=wire.Variables(defaults | ask.environment),
        )
        self._records += 1
        kept_in = self._store if self._records <= MOST_RECORDS else None
        recorder = Recorder(kept_in, "box", request.project, name, self._session)
        recorder.task = task
        try:
            with ExitStack() as stack:
                approval = enforce(request, task, self._store.path, Opener(stack))
            invocation = command.invoke(
                task,
                request.words,
                flags=flags,
                terminal=bool(request.terminal),
                session=request.session.name if request.session else None,
            )
            if isinstance(invocation, str):
                recorder.exited(0)
                return Answer(output=invocation)
            if self._network and (flags.no_network or task.network.mode is NetworkMode.NONE):
                cause = "it is to run without the network, and this box has it"
                raise _host_only(f'task "{name}"', cause, "run", "--no-network", name)
        except Failure as failure:
            recorder.stopped_by(failure)
            raise
        recorder.handed_over()
        return Answer(
            command=tuple(map(os.fsencode, invocation)),
            environment=fixtures.with_mintask_on_path(approval.variables),
            folder="" if task.inherit_cwd else request.project,
        )


def _host_only(subject: str, cause: str, *words: str) -> Failure:
    return Failure.of(REFUSED, subject, cause, "run it on the host:", shell_line("mintask", *words))
