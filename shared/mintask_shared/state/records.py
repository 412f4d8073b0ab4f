"""The stored formats. A change to either needs a new version and a migration."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from mintask_shared.base.errors import Problem

VERSION = 1

Lane = Literal["host", "session", "box"]
Time = Annotated[float, Meta(ge=0, lt=1e11)]  # Seconds since 1970.


class Reason(Struct, frozen=True):
    """The gate's decision on one declaration, in the words that the user was shown."""

    declaration: str
    outcome: str
    rules: tuple[str, ...]
    why: str


class Mounted(Struct, frozen=True):
    path: str
    source: str
    read_only: bool


class Snapshot(Struct, frozen=True):
    size: int
    sha256: str


class RunRecord(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    started: Time
    user: str
    recorder: int  # The pid that is to finish this record.
    lane: Lane
    project: str
    session: str | None = None
    task: str | None
    shell: bool = False
    decisions: tuple[Reason, ...] = ()
    mounts: tuple[Mounted, ...] = ()
    network: bool | None = None
    snapshot: Snapshot = Snapshot(0, "")
    status: Literal["running", "exited", "refused", "failed", "handed-over"]
    exit_code: int | None = None
    ended: Time | None = None
    problems: tuple[Problem, ...] = ()


class SessionRecord(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    project: str
    home: str
    created: Time
    synced: Time
    variables: dict[str, bytes]
    git_digest: str  # Of the workspace's .git, as last copied.
