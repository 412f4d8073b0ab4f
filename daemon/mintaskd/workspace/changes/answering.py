"""`mintask changes` and its three verbs, for a project's waiting set or a session."""

import os
import socket
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress

from mintask_shared.base.errors import NO_BOX, USAGE, Failure, describe
from mintask_shared.base.text import printable, shell_line
from mintask_shared.fs.nofollow import closing
from mintask_shared.protocol import wire
from mintask_shared.protocol.changes import Ask, Change, Listing, Text
from mintask_shared.state.store import Store, project_way
from mintaskd.core.jobs import Job
from mintaskd.core.progress import Progress
from mintaskd.core.request import open_project
from mintaskd.workspace.changes import listing, locks, patch
from mintaskd.workspace.changes.changeset import Changes, conflict
from mintaskd.workspace.changes.overlay import Overlay
from mintaskd.workspace.changes.reviewing import busy
from mintaskd.workspace.changes.session import workspace_of
from mintaskd.workspace.changes.trees import Shape, Side, Tree, above
from mintaskd.workspace.changes.waiting import Shelf, WaitingSet
from mintaskd.workspace.changes.workspace import Workspace
from mintaskd.workspace.sessions import open_session

_PIECE = 1 << 20
_MOST_NAMED = 5
_FAILED = {
    "list": "the changes could not be read",
    "diff": "the changes could not be read",
    "apply": "not all changes were applied, and the rest still wait",
    "discard": "not all changes were discarded",
}


def answer(store: Store, ask: Ask, job: Job, client: socket.socket) -> wire.Outcome:
    try:
        with ExitStack() as stack:
            return _Answer(store, ask, Progress(job, client), client, stack).give()
    except OSError as error:
        fix = "put that right and try again"
        raise Failure.of(NO_BOX, _FAILED[ask.verb], describe(error), fix) from None


class _Answer:
    def __init__(
        self, store: Store, ask: Ask, advance: Progress, client: socket.socket, stack: ExitStack
    ) -> None:
        self._store = store
        self._ask = ask
        self._advance = advance
        self._client = client
        self._stack = stack
        self._paths = frozenset(map(os.fsdecode, ask.paths or (b"",)))
        self._hidden = frozenset(map(os.fsdecode, ask.hidden))
        self._remarks: list[str] = []

    def give(self) -> wire.Outcome:
        ask, hold = self._ask, self._stack.enter_context
        session = open_session(self._store, ask.session, self._stack) if ask.session else None
        project = session.record.project if session else ask.project
        host = hold(Tree(hold(closing(open_project(project, ask.home))), project, Side.HOST))
        if session:
            space = hold(workspace_of(self._store, session, host, self._hidden, self._advance))
            self._wait_for(project)
            self._act(space, space.changes(self._hidden))
        else:
            self._act_on_the_set(host)
        return wire.Outcome(0, remarks=tuple(self._remarks))

    def _act_on_the_set(self, host: Tree) -> None:
        verb, hold = self._ask.verb, self._stack.enter_context
        if project_way(host.shown)[1] not in self._store.names("projects"):
            return self._act_on_nothing()
        shelf = Shelf(self._store, host, self._advance, self._stack)
        hold(shelf.locks.turn(locks.WORKSPACE, self._advance))
        is_at_rest = hold(shelf.locks.attempt(locks.RUN))
        if not is_at_rest and verb in ("apply", "discard"):
            raise busy(host.shown, "its box is still making these changes")
        if (waiting := shelf.open()) is None:
            return self._act_on_nothing()
        workspace, is_whole = waiting.workspace, "" in self._paths
        if verb == "discard" and is_whole:
            self._remarks.append(
                "discarded all changes" if waiting.record.has_changes else "no changes wait"
            )
            return self._empty(shelf, waiting)
        self._wait_for(host.shown)
        for path in map(
            os.fsdecode, self._ask.usual_secrets
        ):  # The host has made it since the run.
            if (start := workspace.base.get(path)) is None or start.shape is Shape.ABSENT:
                self._hidden |= {path}
        changes = workspace.changes(self._hidden)
        if is_at_rest:
            with suppress(OSError):  # A full disk must not keep anyone from looking.
                waiting.save(has_changes=bool(changes))
        self._act(workspace, changes)
        if verb in ("apply", "discard"):
            is_left = not is_whole and bool(workspace.changes(self._hidden))
            if is_whole and not changes.trees.spared and isinstance(workspace, Overlay):
                return shelf.drop()
            waiting.save(has_changes=is_left)
            if not is_left and not changes.trees.spared and _has_leftovers(changes):
                self._empty(shelf, waiting)
        return None

    def _empty(self, shelf: Shelf, waiting: WaitingSet) -> None:
        """A copy is kept, so that the next run need not make it again."""
        workspace = waiting.workspace
        if not isinstance(workspace, Overlay):
            with suppress(OSError):
                workspace.discard(workspace.changes(self._hidden), {""})
                return waiting.save(has_changes=False)
        return shelf.drop()

    def _wait_for(self, project: str) -> None:
        """Sessions and the waiting set all apply to the one project."""
        if self._ask.verb == "apply":
            holder = self._stack.enter_context(self._store.holding(project))
            turns = locks.Locks(self._store, holder, project_way(project))
            self._stack.enter_context(turns.turn(locks.PROJECT, self._advance))

    def _act_on_nothing(self) -> None:
        self._check_known(set())
        if self._ask.verb in ("apply", "discard"):
            self._remarks.append("no changes wait")

    def _act(self, workspace: Workspace, changes: Changes) -> None:
        changed = [*(step.path for step in changes.files), *(each.path for each in changes.moving)]
        if self._paths != {""}:
            self._check_known({*changed, *(folder for path in changed for folder in above(path))})
        match self._ask.verb:
            case "list":
                for batch in _batches(listing.listed(workspace, changes.transfer())):
                    wire.send(self._client, Listing(batch))
            case "diff":
                self._diff(changes)
            case "apply":
                self._apply(workspace, changes)
            case "discard":
                count = listing.count(changes.transfer(self._paths))
                workspace.discard(changes, self._paths)
                self._remarks.append(_done("discarded", count))
                return
        self._name(changes.trees.spared, "hidden, and so never applied")
        self._name(changes.withheld, "never applied, as git would obey it")

    def _check_known(self, known: set[str]) -> None:
        if unknown := sorted(self._paths - known - {""}):
            cause = "a path counts from the working folder, and a repository is one change"
            fix = "this lists them, from the project's root:"
            subject = f"no change waits at {', '.join(unknown[:_MOST_NAMED])}"
            raise Failure.of(USAGE, subject, cause, fix, self._command())

    def _command(self, *words: str) -> str:
        session = ("--session", self._ask.session) if self._ask.session else ()
        return shell_line("mintask", "changes", *words, *session)

    def _diff(self, changes: Changes) -> None:
        files, repositories = changes.under(self._paths)
        pieces = (
            piece
            for step in files
            if not patch.is_too_large(step)
            for piece in patch.pieces(changes.trees, step, to_read=self._ask.to_read)
        )
        for data in _evened(pieces):
            self._advance.check_wanted()
            wire.send(self._client, Text(data))
        large = [step.path for step in files if patch.is_too_large(step)]
        self._name(large, f"not in the diff, being over {patch.LARGEST >> 20} MiB")
        moving = [each.path or "." for each in repositories if each.is_moving]
        self._name(moving, "not in the diff, being a repository")

    def _apply(self, workspace: Workspace, changes: Changes) -> None:
        transfer = changes.transfer(self._paths)
        if not self._ask.force and (conflicts := transfer.conflicts()):
            fix = (
                f"`{self._command('diff')}` shows what applying would do. Then take the box's "
                "version with --force, discard it, or apply other paths by name"
            )
            cause = "the project has changed too, where the box did"
            raise conflict("nothing was applied", cause, fix, conflicts)
        count = listing.count(transfer)
        try:
            transfer.carry()
        except OSError:
            with suppress(OSError):
                workspace.base.save()
            raise
        self._remarks.append(_done("applied", count))

    def _name(self, paths: list[str], what: str) -> None:
        if paths:
            more = f" and {len(paths) - _MOST_NAMED:,} more" if paths[_MOST_NAMED:] else ""
            named = ", ".join(path[:200] for path in sorted(paths)[:_MOST_NAMED])
            self._remarks.append(printable(f"{what}: {named}{more}"))


def _has_leftovers(changes: Changes) -> bool:
    """Whether something may remain that is no change, but that the next box would meet."""
    return len(changes.found) > len(changes.files) or changes.trees.is_sparse


def _done(verb: str, count: int) -> str:
    return f"{verb} {count:,} change{'s' * (count != 1)}" if count else "no changes wait"


def _batches(changes: Iterable[Change]) -> Iterator[tuple[Change, ...]]:
    batch: list[Change] = []
    size = 0
    for change in changes:
        batch.append(change)
        if (size := size + len(change.path) + 100) > _PIECE:
            yield tuple(batch)
            batch, size = [], 0
    yield tuple(batch)


def _evened(pieces: Iterable[bytes]) -> Iterator[bytes]:
    held = bytearray()
    for piece in pieces:
        held += piece
        while len(held) >= _PIECE:
            yield bytes(held[:_PIECE])
            del held[:_PIECE]
    yield bytes(held)
