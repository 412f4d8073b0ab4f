"""Where all three lanes end: the task is read afresh, held to the verdict, and its paths opened."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec import Struct

from mintask_shared.base import paths
from mintask_shared.base.errors import REFUSED, USAGE, Failure, Problem, describe
from mintask_shared.base.modes import Access, Kind
from mintask_shared.base.text import nearest, shell_line
from mintask_shared.fs import keys, links, protected
from mintask_shared.fs.protected import Protected
from mintask_shared.protocol import verdict
from mintask_shared.protocol.verdict import Grant, Verdict
from mintask_shared.tasks import project
from mintask_shared.tasks.task import Patch, SessionSetup, Task, spell_patch
from mintask_shared.tasks.taskfile import TaskFile
from mintaskd.box.plan import Bind
from mintaskd.core.request import Request
from mintaskd.enforce.holding import Holding, refusal
from mintaskd.enforce.sources import Opener, Source


class _Location(Struct, frozen=True):
    """Link-free names under an open folder."""

    folder: int
    shown: str
    names: Sequence[str]


class Approved(Struct, frozen=True):
    """A grant that has passed every check. Its source is None if that is yet to be created."""

    grant: Grant
    path: str
    location: _Location
    source: Source | None

    def bind(self, opener: Opener) -> Bind:
        at, source = self.location, self.source
        if source is None:
            is_json = any(name.endswith(".json") for name in (self.path, *at.names[-1:]))
            with _refusing(self.grant):
                content = b"{}" if is_json else b""
                source = opener.create(at.folder, at.shown, at.names, self.grant.is_file, content)
        return Bind(self.path, source, self.grant.read_only)


class Approval(Struct, frozen=True):
    patches: list[Approved]
    extras: list[Approved]
    variables: dict[str, bytes]


def read_task_file(request: Request) -> TaskFile:
    found = project.read(request.workspace, request.project)
    if found is None:
        cause = f"the workspace of {request.project} has no minimal.toml"
        raise Failure.of(USAGE, "there is no task file", cause, *_if_stale(request))
    return found


def read_task(request: Request, name: str) -> Task:
    """The task as the workspace has it now, whatever the client saw."""
    task_file = read_task_file(request)
    if request.session and name not in task_file:
        cause = "the session's copy of minimal.toml does not declare it"
        if guess := nearest(name, task_file.names, cutoff=0):
            cause += f'; the nearest is "{guess}"'
        raise Failure.of(USAGE, f'there is no task "{name}"', cause, *_if_stale(request))
    return task_file.task(name)


def enforce(
    request: Request, declared: Task | SessionSetup, state: str, opener: Opener
) -> Approval:
    """Refuse, or return exactly what may be given. Nothing is created here."""
    judged = verdict.EMPTY if request.verdict is None else verdict.decode(request.verdict)
    patches = _patches(declared, judged)
    if patches and request.lane == "box":
        raise _not_from_a_box(request, patches)
    if patches and request.verdict is None:
        raise _no_verdict(request, patches)

    holding = Holding(*_if_stale(request))
    grants = holding.patches(patches, judged, request.home)
    is_echo = isinstance(declared, Task) and declared.action == "echo" and not request.shell
    variables = holding.variables(() if is_echo else declared.variables, request.variables)

    problems = holding.problems
    off_limits = Protected(state, protected.own_code(request.home))
    if request.lane == "host":
        problems += _check_project(request, off_limits)

    def approve(wanted: Sequence[Grant], from_task: bool) -> Iterator[Approved]:
        for grant in wanted:
            try:
                with _refusing(grant):
                    yield _approve(grant, from_task, request, off_limits, opener)
            except Failure as failure:
                problems.extend(failure.problems)

    approval = Approval(list(approve(grants, True)), list(approve(judged.extra, False)), variables)
    if problems:
        raise Failure(REFUSED, *problems)
    return approval


def _patches(declared: Task | SessionSetup, judged: Verdict) -> Sequence[Patch]:
    if isinstance(declared, Task):
        return declared.patches
    # A session's seed is only ever read, and declares no kind: it has the one that was approved.
    files = {grant.path for grant in judged.allow if grant.is_file}
    return [
        Patch(key, Kind.of(is_file=key in files), Access.of(read_only=True))
        for key in dict.fromkeys(s.key for s in declared.seeds)
    ]


def _approve(
    grant: Grant, from_task: bool, request: Request, off_limits: Protected, opener: Opener
) -> Approved:
    if fault := keys.key_fault(grant.path):
        raise _refuse(grant, fault, "correct the key")
    path = keys.expand(grant.path, request.home)
    if request.session and from_task and grant.path.startswith("~"):
        # `resolved` is not consulted: on this lane it could only name a path of the host's.
        home = request.session.home
        location = _Location(home, "~", links.resolve_beneath(home, request.home, path))
    else:
        on_disk = grant.resolved or path
        for form in (path, on_disk):
            if reason := off_limits.reason(form, writable=not grant.read_only):
                raise _refuse(grant, f"{form} is protected: {reason}", "declare a narrower path")
        location = _Location(opener.root, "/", paths.segments(on_disk))
    try:
        source = opener.open(location.folder, location.shown, location.names, grant.is_file)
    except FileNotFoundError:
        if grant.read_only and location.shown == "~":
            cause = "here ~ is the session's own home, which does not have it"
            fix = "make it with `mintask session exec`, or copy it in with [session] patches"
            raise _refuse(grant, cause, fix) from None
        if grant.read_only or not from_task:
            raise
        source = None
    return Approved(grant, path, location, source)


@contextmanager
def _refusing(grant: Grant) -> Iterator[None]:
    try:
        yield
    except links.Unfollowable as error:
        raise _refuse(grant, str(error), "remove that link from the session's home") from None
    except OSError as error:
        fix = "check what is at that path now, then run the task again"
        raise _refuse(grant, describe(error), fix) from None


def _refuse(grant: Grant, cause: str, fix: str) -> Failure:
    subject = spell_patch(
        grant.path, Kind.of(is_file=grant.is_file), Access.of(read_only=grant.read_only)
    )
    return Failure(REFUSED, refusal(subject, cause, fix))


def _check_project(request: Request, off_limits: Protected) -> list[Problem]:
    reason = off_limits.reason(request.project, writable=True)
    if protected.holds_home(request.project, protected.home_forms(request.home)):
        reason = "it is, or holds, your home"
    fix = "keep the project in a folder of its own"
    return [refusal(f"the project {request.project}", reason, fix)] if reason else []


def _if_stale(request: Request) -> tuple[str, ...]:
    if request.session:
        return (
            "the session's copy of minimal.toml is not the one that was judged. "
            "If it has only fallen behind the project, bring it up to date:",
            shell_line("mintask", "session", "sync", request.session.name),
        )
    if request.lane == "box":
        return "run it on the host:", shell_line("mintask", "run", str(request.task))
    return ("minimal.toml may have changed since it was judged; try again",)


def _not_from_a_box(request: Request, patches: Sequence[Patch]) -> Failure:
    cause = f"it declares {patches[0]}, and nothing inside a box can approve a patch"
    return Failure(REFUSED, refusal(f'task "{request.task}"', cause, *_if_stale(request)))


def _no_verdict(request: Request, patches: Sequence[Patch]) -> Failure:
    how = ("session", "run", request.session.name) if request.session else ("run",)
    return Failure.of(
        REFUSED,
        f'task "{request.task}"',
        f"it declares {patches[0]}, and no verdict came with the request",
        "run it through mintask, or upgrade mintask if you did:",
        shell_line("mintask", *how, str(request.task)),
    )
