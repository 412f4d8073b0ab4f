"""What every lane builds, and all that enforcement is given."""

from msgspec import Struct, field

from mintask_shared.records import Lane, SessionRecord
from mintask_shared.wire import Caller, Variables


class Session(Struct, frozen=True):
    name: str
    record: SessionRecord
    folder: int
    workspace: int
    home: int


class Request(Struct, frozen=True, kw_only=True):
    lane: Lane  # Set by the listener's own code, never from anything that a caller sent.
    workspace: int
    project: str  # Where the box sees the workspace.
    home: str
    session: Session | None = None

    task: str | None = None
    words: tuple[str, ...] = ()
    shell: bool = False  # A shell in place of the task's action.
    script: str | None = None  # What that shell is to run, if it is not to read its input.
    terminal: bool = False

    verdict: str | None = None
    variables: Variables = field(default_factory=Variables)
    caller: Caller = field(default_factory=Caller)

    repository: str | None = None
    guard_git: bool = False
