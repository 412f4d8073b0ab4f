"""Running the system's OpenSSH against a session."""

import os
import shlex
import signal
import socket
import sys
import termios
from contextlib import suppress
from typing import Any

import msgspec

import mintask
from mintask.transport import daemon, signals, streams
from mintask.ui import console
from mintask_shared.base import paths, places
from mintask_shared.base.errors import NO_BOX, USAGE, Failure
from mintask_shared.fs.nofollow import closing
from mintask_shared.protocol import verdict, wire
from mintask_shared.state.store import Store

_LONGEST_WORD = 128 * 1024 - 64


def settings(store: Store, session: str) -> dict[str, str]:
    proxy = os.path.join(*mintask.__path__, "proxy.py")  # Printed Host blocks name this path.
    command = shlex.join([sys.executable, "-IS", proxy, f"{store.path}/{places.SSH_SOCKET}"])
    if "\n" in command:
        cause = "ssh cannot be given a path with a line break in it"
        raise Failure.of(NO_BOX, store.path, cause, "set XDG_STATE_HOME to another folder")
    return {
        "User": wire.SSH_PREFIX + session,
        "ProxyCommand": command.replace("%", "%%"),
        "ProxyUseFdpass": "yes",
        # The socket lies in a folder that only this user can enter, and the daemon checks its
        # peer. Keys would prove nothing more, so none is offered and none is remembered.
        "StrictHostKeyChecking": "no",
        "UserKnownHostsFile": "/dev/null",
        "GlobalKnownHostsFile": "/dev/null",
        "UpdateHostKeys": "no",
        "PubkeyAuthentication": "no",
        "IdentityFile": "none",
        "IdentityAgent": "none",
        "ForwardAgent": "no",
        "ForwardX11": "no",
        "ClearAllForwardings": "yes",
        "KexAlgorithms": "curve25519-sha256",
        "Ciphers": "aes128-gcm@openssh.com",
        "LogLevel": "ERROR",
    }


def run(
    store: Store,
    session: str,
    command: str | None,
    judged: str,
    variables: wire.Variables,
    caller: wire.Caller,
    terminal: bool,
) -> int:
    program = places.program("ssh", places.chosen_program("ssh"))
    sent = {
        verdict.VARIABLE: judged,
        wire.VARIABLES_VARIABLE: msgspec.json.encode(variables).decode(),
    }
    _check_fits(command or "", sent[wire.VARIABLES_VARIABLE])
    attend = wire.Attend(caller, merged=os.path.sameopenfile(1, 2))
    with daemon.connect(store) as link:
        sent[wire.TICKET_VARIABLE] = link.ask(attend, wire.Ticket).ticket
        options = settings(store, session) | {"SendEnv": " ".join(sent), "EscapeChar": "none"}
        options["LogLevel"] = "QUIET" if terminal else "FATAL"  # Or it remarks on every hang-up.
        argv = [program, "-F", os.devnull, "-tt" if terminal else "-T"]
        argv += [f"-o{name}={value}" for name, value in options.items()]
        argv += ["--", "mintask", *filter(None, [command])]
        term = os.environ.get("TERM", "dumb")
        environment = {"HOME": places.home(), "SHELL": "/bin/sh", "TERM": term, **sent}
        stdio = _Streams(terminal, link.socket)
        try:
            with signals.forwarded(link.socket, stdio.leave, stdio.enter):
                status = _call(argv, environment, stdio)
        finally:
            stdio.leave()
        stdio.finish()
        return _outcome(link, status)


def _call(argv: list[str], environment: dict[str, str], stdio: streams.Pipes) -> int:
    actions = [(os.POSIX_SPAWN_DUP2, fd, number) for number, fd in enumerate(stdio.fds)]
    # Ctrl-C reaches ssh too, which would hang up before the task had its say.
    pid = os.posix_spawn(
        argv[0], argv, environment, file_actions=actions, setsigmask=signals.FORWARDED
    )
    try:
        stdio.start()
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    except Failure:
        os.kill(pid, signal.SIGKILL)
        raise


class _Streams(streams.Pipes):
    """ssh's stdio. It drives a terminal itself, and gets the rest as a box would."""

    def __init__(self, terminal: bool, link: socket.socket) -> None:
        self._link = link
        self._saved = termios.tcgetattr(0) if terminal else None
        self._as_ssh_set_it: list[Any] | None = None
        super().__init__()

    def _make(self) -> tuple[int, int, int]:
        stdin, stdout = (0, 1) if self._saved else (self.input(), self.output(1))
        if os.path.sameopenfile(1, 2):
            return stdin, stdout, stdout
        ours, theirs = os.pipe()
        self._relays.append(lambda: self._relay_stderr(ours))
        return stdin, stdout, theirs

    def _relay_stderr(self, source: int) -> None:
        """ssh hangs once its stderr fails, so keep reading, and send the SIGPIPE ourselves."""
        with closing(source):
            while not self._copy(source, 2):
                with suppress(OSError):
                    self._link.send(bytes([signal.SIGPIPE]), socket.MSG_DONTWAIT)

    def leave(self) -> None:
        """ssh restores the terminal when it exits, but not when it is stopped or killed."""
        if self._saved and not streams.in_background():
            with suppress(termios.error):
                self._as_ssh_set_it = termios.tcgetattr(0)
                termios.tcsetattr(0, termios.TCSADRAIN, self._saved)

    def enter(self) -> None:
        if self._as_ssh_set_it and not streams.in_background():
            with suppress(termios.error):
                termios.tcsetattr(0, termios.TCSADRAIN, self._as_ssh_set_it)


def _check_fits(command: str, variables: str) -> None:
    if not paths.is_utf8(command):
        cause = "SSH carries a command as UTF-8, and one of these words is not"
        raise Failure.of(USAGE, "the command cannot be sent", cause, "pass that word in a file")
    if max(len(command.encode()), len(variables)) > _LONGEST_WORD:
        cause = "a command may take 128 KiB over SSH, and its inherited values 96 KiB"
        raise Failure.of(USAGE, "the command cannot be sent", cause, "pass the data in a file")


def _outcome(link: daemon.Connection, status: int) -> int:
    """ssh exits 255 for its own failures. The daemon's word tells those from a task's 255."""
    with suppress(OSError, Failure):
        link.socket.shutdown(socket.SHUT_WR)
        outcome: wire.Outcome = link.receive()
        if outcome.code == status:
            console.say(*outcome.problems)
            signals.die_if_interrupted(status)
            return status
    cause = (
        f"ssh was killed by signal {-status}" if status < 0 else f"ssh exited with status {status}"
    )
    fix = "try again; `mintask doctor` checks the set-up"
    raise Failure.of(NO_BOX, "the connection to the session was lost", cause, fix)
