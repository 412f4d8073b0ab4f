"""Reaching the daemon, and starting it when there is none."""

import fcntl
import os
import socket
import stat
import sys
from contextlib import suppress
from typing import Any, Self

from mintask_shared import __version__
from mintask_shared.base import places
from mintask_shared.base.errors import NO_BOX, Failure
from mintask_shared.fs.nofollow import closing
from mintask_shared.protocol import wire
from mintask_shared.state.store import Store

_PATIENCE_SECONDS = 20
_ATTEMPTS = 4


class Connection:
    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        connection.settimeout(_PATIENCE_SECONDS)
        greeting = wire.receive(connection, wire.Hello | wire.Outcome)
        connection.settimeout(None)
        if isinstance(greeting, wire.Outcome):
            raise Failure(greeting.code, *greeting.problems)
        self.hello: wire.Hello = greeting

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def send(self, message: wire.Message, fds: tuple[int, ...] = ()) -> None:
        try:
            wire.send(self.socket, message, fds)
        except ConnectionError as error:
            raise _lost(error) from None

    def receive(self, kinds: Any = wire.Outcome) -> Any:
        try:
            return wire.receive(self.socket, kinds)
        except ConnectionError as error:
            raise _lost(error) from None

    def ask(self, message: wire.Message, kind: Any = wire.Outcome) -> Any:
        """Send a request and return its answer. An outcome other than success is raised."""
        self.send(message)
        answer = self.receive(kind | wire.Outcome)
        if isinstance(answer, wire.Outcome) and answer.code:
            raise Failure(answer.code, *answer.problems)
        return answer

    def stop(self, force: bool) -> None:
        """Returns once the process has gone."""
        self.ask(wire.Stop(force))
        with suppress(ConnectionError):
            self.socket.recv(1)


class Unresponsive(Failure):
    pid: int


def _lost(error: ConnectionError) -> Failure:
    fix = "try again; a new daemon starts by itself"
    return Failure.of(NO_BOX, "the daemon went away", str(error), fix)


def find(store: Store) -> Connection | None:
    """The running daemon, if there is one. This starts and creates nothing."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        with closing(store.open()) as folder:
            store.check_kind(folder, places.CONTROL_SOCKET, is_right=stat.S_ISSOCK)
            connection.connect(wire.address(folder, places.CONTROL_SOCKET))
        return Connection(connection)
    except (FileNotFoundError, ConnectionError):
        connection.close()
        return None
    except TimeoutError:
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED)
        cause = f"process {peer} has said nothing for {_PATIENCE_SECONDS} seconds"
        command = "mintask daemon stop --force"
        failure = Unresponsive.of(NO_BOX, "the daemon is stuck", cause, "end it:", command)
        failure.pid = peer
        raise failure from None


def connect(store: Store) -> Connection:
    """A daemon of this version, started or replaced if need be."""
    for attempt in range(_ATTEMPTS):
        daemon = find(store) or _start(store)
        if daemon is None:
            continue
        hello = daemon.hello
        # Any daemon of this version will do, if it is in use or we have just tried.
        will_do = hello.version == __version__ and (hello.busy or attempt)
        if will_do or hello.build == places.build():
            return daemon
        if hello.busy:
            raise Failure.of(
                NO_BOX,
                f"a daemon of version {hello.version} is busy",
                f"this is mintask {__version__}, and replaces another daemon only when it is idle",
                "wait for its boxes, or end them with:",
                "mintask daemon stop --force",
            )
        with daemon, suppress(Failure):  # It has just found work, or someone else stopped it.
            daemon.stop(force=False)
    fix = f"see {store.path}/daemon.log, and run `mintask doctor`"
    raise Failure.of(NO_BOX, "the daemon did not start", "it left before it answered", fix)


def _start(store: Store) -> Connection | None:
    import subprocess

    # Of many clients that start at once, one starts the daemon and the rest wait here.
    with closing(store.open_file("start.lock")) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if daemon := find(store):
            return daemon
        environment = {
            "HOME": places.home(),
            "XDG_STATE_HOME": os.path.dirname(store.path),
            "PATH": places.SYSTEM_PATH,
            "LANG": "C.UTF-8",
        }
        if bwrap := places.chosen_program("bwrap"):
            environment[places.PROGRAM_VARIABLES["bwrap"]] = bwrap
        # From / and with -P, so that nothing of the project's is on the import path.
        started = subprocess.run(
            [sys.executable, "-P", "-X", "utf8", "-m", "mintaskd"],
            cwd="/",
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
    if started.returncode:
        raise Failure(started.returncode if started.returncode > 1 else NO_BOX)  # It has said why.
    return find(store)
