"""Sessions: a copy of a project and a home of its own, kept in the store."""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from msgspec.structs import replace

from mintask_shared.base import names, paths
from mintask_shared.base.errors import NO_BOX, USAGE, Failure, Problem, describe
from mintask_shared.fs import nofollow, removal
from mintask_shared.fs.nofollow import closing
from mintask_shared.protocol import wire
from mintask_shared.state.records import SessionRecord
from mintask_shared.state.store import Store, write_record
from mintask_shared.tasks.task import Seed
from mintaskd.core.jobs import Job
from mintaskd.core.request import Request, Session, open_project
from mintaskd.enforce.approval import enforce, read_task_file
from mintaskd.enforce.sources import Opener, Source
from mintaskd.workspace import copying, gitsync

_PROGRESS_SECONDS = 0.2


def open_session(store: Store, name: str, stack: ExitStack) -> Session:
    folder = stack.enter_context(closing(store.open_entry("sessions", name)))
    record = store.read_record(folder, "sessions", name, SessionRecord)
    for part in ("workspace", "home"):
        with suppress(OSError):  # A box may have locked its owner out.
            os.close(removal.open_owned(folder, part))
    try:
        workspace, home = (
            stack.enter_context(closing(store.open("sessions", name, part)))
            for part in ("workspace", "home")
        )
    except FileNotFoundError as error:
        raise store.damaged("it is missing", error.filename) from None
    return Session(name, record, folder, workspace, home)


def create(
    store: Store, message: wire.CreateSession, job: Job, client: socket.socket
) -> wire.Outcome:
    name = names.checked(message.name)
    store.check_free(name)
    store.sweep("sessions")
    advance = _Progress(job, client)
    with ExitStack() as stack:
        project = stack.enter_context(closing(open_project(message.project, message.home)))
        request = Request(
            lane="host",
            workspace=project,
            project=message.project,
            home=message.home,
            verdict=message.verdict,
            variables=message.variables,
        )
        setup = read_task_file(request).session()
        approval = enforce(request, setup, store.path, Opener(stack))
        sources = {approved.grant.path: approved.source for approved in approval.patches}
        with (
            _explained(f'session "{name}" was not created'),
            store.draft("sessions", name) as draft,
        ):
            workspace, home = (
                stack.enter_context(closing(nofollow.open_folder(draft, part, create=True)))
                for part in ("workspace", "home")
            )
            copying.copy_tree(project, workspace, message.project, advance)
            for seed in setup.seeds:
                if source := sources.get(seed.key):
                    _plant(seed, source, home, advance)
            if paths.within(message.project, message.home):
                # Where the workspace is mounted, which a read-only home could not be given later.
                way = paths.below(message.project, message.home)
                os.close(nofollow.open_folder(home, *way, shown="~", create=True))
            now = time.time()
            record = SessionRecord(
                project=message.project,
                home=message.home,
                created=now,
                synced=now,
                variables=approval.variables,
                git_digest=gitsync.digest(workspace),
            )
            write_record(draft, record)
            advance.check_wanted()
    return wire.Outcome(0)


def _plant(seed: Seed, source: Source, home: int, advance: copying.Advance) -> None:
    parents = seed.destination[:-1] if source.is_file else seed.destination
    with closing(nofollow.open_folder(home, *parents, shown="~", create=True)) as folder:
        if source.is_file:
            copying.copy_file(source.fd, folder, seed.destination[-1], advance)
        else:
            copying.copy_tree(source.fd, folder, source.shown, advance)


def sync(store: Store, name: str, job: Job, client: socket.socket) -> wire.Outcome:
    advance = _Progress(job, client)
    with ExitStack() as stack, _explained(f'session "{name}" was only partly synced'):
        session = open_session(store, name, stack)
        record, workspace = session.record, session.workspace
        project = stack.enter_context(closing(open_project(record.project, record.home)))
        skip = [".git"] if gitsync.has_repository(workspace) else []
        copying.copy_tree(project, workspace, record.project, advance, skip)
        digest: str | None = record.git_digest if skip else gitsync.digest(workspace)
        if skip and gitsync.has_repository(project):
            shelf = stack.enter_context(closing(store.open("sessions")))
            digest = gitsync.refresh(project, workspace, record.git_digest, shelf, advance)

        def synced(old: SessionRecord) -> SessionRecord:
            return replace(old, synced=time.time(), git_digest=digest or old.git_digest)

        store.update("sessions", name, SessionRecord, synced)
    if digest:
        return wire.Outcome(0)
    cause = "the session's repository has changes of its own"
    fix = f"move commits with git itself; `mintask session ssh-config {name}` sets that up"
    return wire.Outcome(0, (Problem(".git was left as it is", cause, fix, level="note"),))


@contextmanager
def _explained(subject: str) -> Iterator[None]:
    try:
        yield
    except FileExistsError as error:
        raise Failure.of(USAGE, subject, describe(error), "choose another name") from None
    except OSError as error:
        raise Failure.of(NO_BOX, subject, describe(error), "put that right and try again") from None


class _Progress:
    """Tells the client how far a copy has come, and stops the copy once nobody wants it."""

    def __init__(self, job: Job, client: socket.socket) -> None:
        self._job = job
        self._client = client
        self._entries = self._size = 0
        self._due = time.monotonic() + _PROGRESS_SECONDS

    def __call__(self, entries: int, size: int) -> None:
        self._entries += entries
        self._size += size
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _PROGRESS_SECONDS
            self.check_wanted()
            wire.send(self._client, wire.Progress(self._entries, self._size))

    def check_wanted(self) -> None:
        if self._job.is_unwanted(self._client):
            raise InterruptedError("the copy was interrupted")
