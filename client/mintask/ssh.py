"""Running the system's OpenSSH against a session."""

import os
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress

import msgspec

from mintask import console, daemon, signals
from mintask_shared import keys, places, verdict, wire
from mintask_shared.errors import NO_BOX, USAGE, Failure
from mintask_shared.store import Store
from mintask_shared.text import shell_line

_LONGEST_WORD = 128 * 1024 - 64


def settings(store: Store, session: str) -> dict[str, str]:
    proxy = os.path.join(os.path.dirname(__file__), "proxy.py")
    command = shell_line(sys.executable, "-IS", proxy, f"{store.path}/{places.SSH_SOCKET}")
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
    stderr_apart = terminal and not os.path.sameopenfile(1, 2)
    with daemon.connect(store) as link, ExitStack() as stack:
        sent[wire.TICKET_VARIABLE] = link.ask(wire.Attend(caller, stderr_apart), wire.Ticket).ticket
        options = settings(store, session) | {"SendEnv": " ".join(sent), "EscapeChar": "none"}
        options["LogLevel"] = "FATAL"  # Or ssh remarks on every connection that closes.
        argv = [program, "-F", os.devnull, "-tt" if terminal else "-T"]
        argv += [f"-o{name}={value}" for name, value in options.items()]
        argv += ["--", "mintask", *filter(None, [command])]
        environment = {"SHELL": "/bin/sh", "TERM": os.environ.get("TERM", "dumb"), **sent}
        if terminal:
            stack.callback(_terminal_restorer())
        with signals.forwarded(link.socket):
            # Ctrl-C reaches ssh too, which would hang up before the task had its say.
            pid = os.posix_spawn(program, argv, environment, setsigmask=signals.FORWARDED)
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        stack.close()
        return _outcome(link, status)


def _check_fits(command: str, variables: str) -> None:
    if not keys.is_utf8(command):
        cause = "SSH carries a command as UTF-8, and one of these words is not"
        raise Failure.of(USAGE, "the command cannot be sent", cause, "pass that word in a file")
    if max(len(command.encode()), len(variables)) > _LONGEST_WORD:
        cause = "a command may take 128 KiB over SSH, and its inherited values 96 KiB"
        raise Failure.of(USAGE, "the command cannot be sent", cause, "pass the data in a file")


def _terminal_restorer() -> Callable[[], None]:
    """ssh restores the terminal itself, unless it is killed."""
    import termios

    saved = termios.tcgetattr(0)

    def restore() -> None:
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSADRAIN, saved)

    return restore


def _outcome(link: daemon.Connection, status: int) -> int:
    """ssh exits 255 for its own failures. The daemon's word tells those from a task's 255."""
    with suppress(OSError, Failure):
        link.socket.shutdown(socket.SHUT_WR)
        outcome: wire.Outcome = link.receive()
        if outcome.code == status:
            console.say(*outcome.problems)
            return status
    cause = (
        f"ssh was killed by signal {-status}" if status < 0 else f"ssh exited with status {status}"
    )
    fix = "try again; `mintask doctor` checks the set-up"
    raise Failure.of(NO_BOX, "the connection to the session was lost", cause, fix)
