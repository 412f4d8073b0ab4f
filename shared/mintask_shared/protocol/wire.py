"""Messages on the daemon's sockets: a four-byte length, then JSON.

Text that may not be UTF-8 (words, values of variables) travels as bytes.
"""

import socket
import sys
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from mintask_shared.base.errors import Failure, Problem
from mintask_shared.fs.nofollow import by_descriptor
from mintask_shared.state.records import Reason, RunRecord

SIZE_LIMIT = 8 << 20

# What `session run` adds to an ssh call, beside the verdict.
RUN_COMMAND = "mintask://run"
VARIABLES_VARIABLE = "MINTASK_TASK_VARS"
TICKET_VARIABLE = "MINTASK_TICKET"
SSH_PREFIX = "mintask-"

# Besides PATH, the only variables of the caller's that a box gets without a rule.
TERMINAL_AND_LOCALE = (
    *("TZ", "TERM", "COLORTERM", "NO_COLOR", "FORCE_COLOR", "CLICOLOR", "CLICOLOR_FORCE"),
    *("LANG", "LANGUAGE", "LC_ALL", "LC_ADDRESS", "LC_COLLATE", "LC_CTYPE", "LC_IDENTIFICATION"),
    *("LC_MEASUREMENT", "LC_MESSAGES", "LC_MONETARY", "LC_NAME", "LC_NUMERIC", "LC_PAPER"),
    *("LC_TELEPHONE", "LC_TIME"),
)

_INT = 4


class Message(Struct, frozen=True, tag=True, forbid_unknown_fields=True):
    pass


class Variables(Struct, frozen=True, forbid_unknown_fields=True):
    """The client's decision on a task's variables."""

    values: dict[str, bytes] = msgspec.field(default_factory=dict)
    drop: tuple[str, ...] = ()


class Caller(Struct, frozen=True, forbid_unknown_fields=True):
    """The circumstances of whoever asked for a box."""

    environment: dict[str, bytes] = msgspec.field(default_factory=dict)
    network: bool = True
    folder: bytes = b""  # Where the user stands, from the project's root.
    umask: int = 0o022
    bwrap: str | None = None
    reasons: tuple[Reason, ...] = ()


class Run(Message, frozen=True):
    """Sent with three descriptors. Afterwards, each byte from the client is a signal."""

    project: str
    home: str
    task: str | None
    verdict: str | None
    words: tuple[bytes, ...] = ()
    shell: bool = False
    variables: Variables = msgspec.field(default_factory=Variables)
    caller: Caller = msgspec.field(default_factory=Caller)
    repository: str | None = None
    guard_git: bool = True


class Attend(Message, frozen=True):
    """Announces a run over SSH, whose signals and outcome will use this connection."""

    caller: Caller
    merged: bool  # Whether stdout and stderr go to one place, so that their order matters.


class CreateSession(Message, frozen=True):
    name: str
    project: str
    home: str
    verdict: str
    variables: Variables


class SyncSession(Message, frozen=True):
    name: str


class DestroySession(Message, frozen=True):
    name: str


class Probe(Message, frozen=True):
    home: str
    bwrap: str | None


class Stop(Message, frozen=True):
    force: bool


class Hello(Message, frozen=True, forbid_unknown_fields=False):
    """With Stop and Outcome, what any two versions must understand of each other."""

    version: str
    build: str
    pid: int
    busy: int


class Ticket(Message, frozen=True):
    ticket: str


class Progress(Message, frozen=True):
    entries: int
    size: int


class Probed(Message, frozen=True):
    bwrap: str
    version: str
    landlock: int
    cuts_off_abstract_sockets: bool


class Outcome(Message, frozen=True, omit_defaults=True):
    code: int
    problems: tuple[Problem, ...] = ()
    output: str = ""
    remarks: tuple[str, ...] = ()  # A line each.
    run_id: str = ""
    record: RunRecord | None = None

    @classmethod
    def of(cls, failure: Failure) -> "Outcome":
        return cls(failure.code, failure.problems)


class ProtocolError(ConnectionError):
    """The other side left, or sent what is not a message of the expected kind."""


def send(connection: socket.socket, message: Message, fds: Sequence[int] = ()) -> None:
    body = msgspec.json.encode(message)
    _check_size(len(body))
    header = len(body).to_bytes(_INT)
    packed = b"".join(fd.to_bytes(_INT, sys.byteorder) for fd in fds)
    connection.sendmsg([header], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, packed)] if fds else [])
    connection.sendall(body)


def receive(connection: socket.socket, kinds: Any, fds: list[int] | None = None) -> Any:
    """One message of `kinds`. Descriptors that come with it are added to `fds`, or discarded."""
    room = 0 if fds is None else socket.CMSG_LEN(3 * _INT)
    start, extras, _, _ = connection.recvmsg(_INT, room, socket.MSG_CMSG_CLOEXEC)
    if fds is not None:
        fds += [fd for _, _, data in extras for fd in memoryview(data).cast("i")]
    size = int.from_bytes(start + _exactly(connection, _INT - len(start)))
    _check_size(size)
    try:
        return msgspec.json.decode(_exactly(connection, size), type=kinds)
    except (ValueError, RecursionError) as error:
        raise ProtocolError(f"not a valid message: {error}") from None


def _check_size(size: int) -> None:
    if size > SIZE_LIMIT:
        raise ProtocolError(f"a message is larger than the limit of {SIZE_LIMIT >> 20} MiB")


def _exactly(connection: socket.socket, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        if not (chunk := connection.recv(size - len(data))):
            raise ProtocolError("the connection closed")
        data += chunk
    return bytes(data)


def address(folder: int, name: str) -> str:
    """A socket's address may be only 107 bytes, however long its folder's path is."""
    return f"{by_descriptor(folder)}/{name}"
