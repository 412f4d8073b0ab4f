"""Sessions: SSH on a Unix socket. It runs commands and shells, and forwards nothing."""

import asyncio
import os
import shlex
import signal
import socket
import threading
import warnings
from contextlib import ExitStack, suppress

import msgspec
from msgspec.structs import replace

from mintask_shared.base.errors import REFUSED, USAGE, Failure
from mintask_shared.base.report import render
from mintask_shared.protocol import verdict, wire
from mintask_shared.state.store import Store
from mintaskd.box.running import Supervision
from mintaskd.core import listeners
from mintaskd.core.jobs import Jobs, outcome_of
from mintaskd.core.request import Request, Session
from mintaskd.lanes.relay import Relay
from mintaskd.lanes.tickets import Tickets
from mintaskd.run import pipeline
from mintaskd.workspace import sessions

with warnings.catch_warnings(action="ignore"):
    import asyncssh


class SshLane:
    def __init__(self, store: Store, jobs: Jobs, tickets: Tickets, bwrap: str | None) -> None:
        self.store = store
        self.jobs = jobs
        self.tickets = tickets
        self.bwrap = bwrap
        self._options = asyncssh.SSHServerConnectionOptions(
            server_factory=lambda: _Connection(self),
            # The socket has already proved who is at each end, so a throwaway key will do.
            server_host_keys=[asyncssh.generate_private_key("ssh-ed25519")],
            # OpenSSH says that its stdout has closed only to a server whose name starts so.
            server_version="OpenSSH_compatible_mintask",
            encoding=None,
            line_editor=False,
            agent_forwarding=False,
            x11_forwarding=False,
            gss_host=None,
            compression_algs=["none"],
            login_timeout=30,
        )
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def serve(self, connection: socket.socket) -> None:
        async def handshake() -> None:
            with suppress(OSError, asyncssh.Error):
                await asyncssh.run_server(connection, options=self._options)

        asyncio.run_coroutine_threadsafe(handshake(), self._loop).result()


class _Connection(asyncssh.SSHServer):
    """Everything not overridden here, forwarding included, is refused by asyncssh's defaults."""

    def __init__(self, lane: SshLane) -> None:
        self._lane = lane
        self._session = ""

    def begin_auth(self, username: str) -> bool:
        self._session = username.removeprefix(wire.SSH_PREFIX)
        return False

    def session_requested(self) -> "_Channel":
        return _Channel(self._lane, self._session)


class _Channel(asyncssh.SSHServerSession[bytes]):
    """One command. It lives on the event loop, except for `_work`, which has a thread."""

    def __init__(self, lane: SshLane, session: str) -> None:
        self._lane = lane
        self._session = session
        self._relay: Relay | None = None
        self._signals: socket.socket | None = None
        self._attend: wire.Attend | None = None
        self._attendant: socket.socket | None = None

    def connection_made(self, chan: asyncssh.SSHServerChannel[bytes]) -> None:
        self._channel = chan

    def shell_requested(self) -> bool:
        return True

    def exec_requested(self, command: str) -> bool:
        return True

    def session_started(self) -> None:
        self._command = self._channel.get_command()
        self._sent = {
            name.decode(errors="replace"): os.fsdecode(value)
            for name, value in self._channel.get_environment_bytes().items()
        }
        self._term = self._channel.get_terminal_type()
        try:
            self._job = self._lane.jobs.start(self._session)
        except Failure as failure:
            self._channel.write_stderr(render(failure.problems).encode())
            self._channel.exit(failure.code)
            return
        if ticket := self._lane.tickets.redeem(self._sent.get(wire.TICKET_VARIABLE, "")):
            self._attend, self._attendant = ticket
        merged = self._attend.merged if self._attend else self._term is not None
        try:
            self._relay = Relay(self._channel, self._job, merged)
            self._signals, inbox = socket.socketpair()
        except OSError:
            self._job.close()
            raise
        threading.Thread(target=self._work, args=(self._relay, inbox), daemon=True).start()

    def _work(self, relay: Relay, inbox: socket.socket) -> None:
        def run() -> wire.Outcome:
            with ExitStack() as stack:
                session = sessions.open_session(self._lane.store, self._session, stack)
                request = self._request(session, relay.stdio.is_terminal)
                clients = [inbox, self._attendant] if self._attendant else [inbox]
                supervision = Supervision(self._job, clients)
                return pipeline.run(self._lane.store, request, relay.stdio, supervision)

        with inbox:
            outcome = outcome_of(run)
        if self._attendant is None:
            relay.finish(outcome.code, outcome.output, render(outcome.problems))
            return
        relay.finish(outcome.code, outcome.output, "")
        with self._attendant, suppress(OSError):
            wire.send(self._attendant, replace(outcome, output=""))

    def _request(self, session: Session, terminal: bool) -> Request:
        if self._attend:
            caller = self._attend.caller
        elif wire.TICKET_VARIABLE in self._sent:
            cause = "the mintask that started this ssh has gone"
            raise Failure.of(REFUSED, "the ticket is not valid", cause, "try again")
        else:
            settings = {"TERM": self._term} if self._term else {}
            settings |= {n: v for n, v in self._sent.items() if n in wire.TERMINAL_AND_LOCALE}
            environment = {name: os.fsencode(value) for name, value in settings.items()}
            caller = wire.Caller(environment, bwrap=self._lane.bwrap)

        task, words = _task_in(self._command)
        return Request(
            lane="session",
            workspace=session.workspace,
            project=session.record.project,
            home=session.record.home,
            session=session,
            task=task,
            words=words,
            shell=task is None,
            script=self._command,
            terminal=terminal,
            verdict=self._sent.get(verdict.VARIABLE),
            variables=_variables(self._sent.get(wire.VARIABLES_VARIABLE, "{}")),
            caller=caller,
        )

    def data_received(self, data: bytes, datatype: int | None) -> None:
        if self._relay:
            if self._attendant and self._relay.is_lost_suspend(data):
                with suppress(OSError):  # As the user's terminal would have, were it not raw.
                    os.killpg(os.getpgid(listeners.peer_of(self._attendant)[0]), signal.SIGTSTP)
            self._relay.feed(data)

    def eof_received(self) -> bool:
        if self._relay:
            self._relay.end_input()
        return True

    def terminal_size_changed(self, width: int, height: int, pixwidth: int, pixheight: int) -> None:
        if self._relay:
            self._relay.resize(width, height)

    def pause_writing(self) -> None:
        if self._relay:
            self._relay.pause()

    def resume_writing(self) -> None:
        if self._relay:
            self._relay.resume()

    def signal_received(self, name: str) -> None:
        if self._signals and (number := signal.Signals.__members__.get(f"SIG{name}")):
            with suppress(OSError):
                self._signals.send(bytes([number]), socket.MSG_DONTWAIT)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._signals and self._relay:
            self._signals.close()
            self._relay.abandon()


def _task_in(command: str | None) -> tuple[str | None, tuple[str, ...]]:
    """The task and words of `mintask://run TASK WORD…`. Any other command is for the shell."""
    if command is None or command.split(maxsplit=1)[:1] != [wire.RUN_COMMAND]:
        return None, ()
    try:
        _, task, *words = shlex.split(command)
    except ValueError:
        cause = "it names no task, or leaves a quote open"
        fix = f"write {wire.RUN_COMMAND} TASK [ARGS...]"
        raise Failure.of(USAGE, "a bad command", cause, fix) from None
    return task, tuple(words)


def _variables(text: str) -> wire.Variables:
    try:
        return msgspec.json.decode(os.fsencode(text), type=wire.Variables)
    except ValueError as error:
        subject = f"{wire.VARIABLES_VARIABLE} is malformed"
        raise Failure.of(REFUSED, subject, str(error), "run the task through `mintask`") from None
