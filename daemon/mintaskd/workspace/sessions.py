"""Sessions: a copy of a project and a home of its own, kept in the store."""

import os
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from msgspec.structs import replace

from mintask_shared.base import names, paths
from mintask_shared.base.errors import NO_BOX, USAGE, Failure, Problem, describe
from mintask_shared.base.modes import Access, Kind
from mintask_shared.fs import nofollow, removal
from mintask_shared.fs.nofollow import closing
from mintask_shared.protocol import verdict, wire
from mintask_shared.state.records import SessionRecord
from mintask_shared.state.store import Store, write_record
from mintask_shared.tasks.project import read as read_project
from mintask_shared.tasks.task import Patch, Seed
from mintaskd.box.mounts import Source
from mintaskd.core.jobs import Job
from mintaskd.core.progress import Progress
from mintaskd.core.request import Request, Session, open_project
from mintaskd.enforce.approval import Declared, enforce
from mintaskd.enforce.sources import Opener
from mintaskd.workspace import copying, gitsync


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
    advance = Progress(job, client)
    with ExitStack() as stack:
        project = stack.enter_context(closing(open_project(message.project, message.home)))
        request = Request(
            lane="host",
            tree=project,
            project=message.project,
            home=message.home,
            verdict=message.verdict,
            variables=message.variables,
        )
        approval = enforce(request, _declared(request, message.seeds), store.path, Opener(stack))
        sources = {approved.grant.path: approved.source for approved in approval.paths}
        with (
            _explained(f'session "{name}" was not created'),
            store.draft("sessions", name) as draft,
        ):
            workspace, home = (
                stack.enter_context(closing(nofollow.open_folder(draft, part, create=True)))
                for part in ("workspace", "home")
            )
            copying.copy_tree(project, workspace, message.project, advance)
            for seed in message.seeds:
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
                under_rules=message.under_rules,
                offline=message.offline,
                network=approval.network,
            )
            write_record(draft, record)
            advance.check_wanted()
    advance.finish()
    return wire.Outcome(0)


def _declared(request: Request, seeds: Sequence[Seed]) -> Declared:
    """The client has expanded the seeds' patterns. Each seed is of the kind that it approved."""
    task_file = read_project(request.tree, request.project)
    kinds = {grant.path: grant.kind for grant in verdict.decode(request.verdict or "").allow}
    keys = dict.fromkeys(seed.key for seed in seeds)
    patches = [Patch(key, kinds.get(key, Kind.FILE), Access.READ_ONLY) for key in keys]
    return Declared(patches, task_file.session().variables if task_file else ())


def _plant(seed: Seed, source: Source, home: int, advance: copying.Advance) -> None:
    parents = seed.destination[:-1] if source.kind is Kind.FILE else seed.destination
    with closing(nofollow.open_folder(home, *parents, shown="~", create=True)) as folder:
        if source.kind is Kind.FILE:
            copying.copy_file(source.fd, folder, seed.destination[-1], advance)
        else:
            copying.copy_tree(source.fd, folder, source.shown, advance)


def erase_variables(store: Store, name: str, names: Sequence[str]) -> None:
    def without_them(old: SessionRecord) -> SessionRecord:
        return replace(old, variables={n: v for n, v in old.variables.items() if n not in names})

    store.update("sessions", name, SessionRecord, without_them)


def sync(store: Store, message: wire.SyncSession, job: Job, client: socket.socket) -> wire.Outcome:
    name, advance = message.name, Progress(job, client)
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
