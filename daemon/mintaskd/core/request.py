"""What every lane builds, and all that enforcement is given."""

from msgspec import Struct, field

from mintask_shared.base import paths
from mintask_shared.base.errors import REFUSED, Failure, describe
from mintask_shared.fs import nofollow
from mintask_shared.protocol.wire import Caller, Variables
from mintask_shared.state.records import Lane, SessionRecord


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


def open_project(project: str, home: str) -> int:
    if not paths.is_normal(project) or not paths.is_normal(home) or home == "/":
        raise bad_request("the project and the home must be plain absolute paths")
    try:
        return nofollow.open_absolute(project)
    except OSError as error:
        fix = "check that the project is still there"
        raise Failure.of(REFUSED, f"the project {project}", describe(error), fix) from None


def bad_request(cause: str) -> Failure:
    return Failure.of(REFUSED, "a bad request", cause, "run the task through `mintask`")
