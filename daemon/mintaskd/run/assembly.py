"""Puts an approval together with what the lane brings, into the plan of one box."""

import hashlib
import os
from contextlib import suppress

from mintask_shared.base import paths, places
from mintask_shared.base.errors import Problem
from mintask_shared.fs import nofollow
from mintask_shared.fs.nofollow import closing
from mintask_shared.state import runlog
from mintask_shared.state.store import Store
from mintask_shared.tasks.task import Task
from mintaskd.box import fixtures
from mintaskd.box.plan import Bind, Entry, Private, lay_out
from mintaskd.core.request import Request
from mintaskd.enforce.approval import Approval
from mintaskd.enforce.sources import Opener
from mintaskd.workspace.git.earlier import Git


def entries(
    request: Request, task: Task, approval: Approval, own_socket: Bind, store: Store, opener: Opener
) -> tuple[list[Entry], list[Problem]]:
    """What the box holds, and any warnings about it."""
    session = request.session
    if session:
        kept_in = f"{store.path}/sessions/{session.name}"
        own = [_stored(session.folder, kept_in, "workspace", request.project, opener)]
        if request.task is None:
            own.append(_stored(session.folder, kept_in, "home", request.home, opener))
    else:
        workspace = opener.open(request.workspace, request.project, (), is_file=False)
        own = [Bind(request.project, workspace, read_only=False)]
    base = [*fixtures.for_box(request.home), own_socket]
    if places.is_system(state := os.path.realpath(store.path)):
        base.append(Private(state, read_only=True))
    extras = [approved.bind(opener) for approved in approval.extras]
    # Where two patches come to one place, the later wins, so put the read-only ones last.
    approved = sorted(approval.patches, key=lambda patch: patch.grant.read_only)

    if any(patch.source is None for patch in approved):
        # A refusal must leave nothing behind, so try the layout before creating a source.
        # The socket stands in for those that are missing: like them, it holds no link.
        trial = [Bind(p.path, p.source or own_socket.source, True) for p in approved]
        lay_out(base, [*extras, *own, *trial])
    patches = [patch.bind(opener) for patch in approved]
    if task.state_key:
        base.append(_state(request, task.state_key, store, opener))

    if session or any(bind.path == request.project and bind.read_only for bind in patches):
        return lay_out(base, [*extras, *own, *patches]), []
    git = Git(request, extras, opener)
    binds = [*extras, *own, *git.pins, *patches, *git.guards]
    return lay_out(base, binds, git.markers), git.warnings


def _stored(folder: int, shown: str, name: str, path: str, opener: Opener) -> Bind:
    return Bind(path, opener.open(folder, shown, [name], is_file=False), read_only=False)


def _state(request: Request, key: str, store: Store, opener: Opener) -> Bind:
    if request.session:
        way = ("sessions", request.session.name, "state")
        folder = nofollow.open_folder(request.session.folder, "state", create=True)
    else:
        way = ("projects", hashlib.sha256(request.project.encode()).hexdigest()[:32], "state")
        folder = store.open(*way, create=True)
    with closing(folder):
        with suppress(FileExistsError):
            os.mkdir(key, 0o700, dir_fd=folder)
        os.close(store.open(*way, key))  # Names a link in its place, as for any stored folder.
        bind = _stored(folder, os.path.join(store.path, *way), key, places.BOX_STATE, opener)
    with suppress(OSError):  # The task may have put anything there.
        os.mkdir("cache", 0o700, dir_fd=bind.source.fd)
    return bind


def environment(request: Request, task: Task, approval: Approval) -> dict[str, bytes]:
    user = runlog.user_name()
    ours = {"HOME": request.home, "USER": user, "LOGNAME": user, "SHELL": fixtures.SHELL}
    if request.shell and request.terminal:
        ours["PS1"] = rf"[{request.session.name if request.session else 'box'}] \W \$ "
    values = {name: value.encode() for name, value in ours.items()} | request.caller.environment
    if task.state_key:
        values["XDG_CACHE_HOME"] = f"{places.BOX_STATE}/cache".encode()
    if request.session:
        values |= request.session.record.variables
    return fixtures.with_mintask_on_path(
        {"PATH": places.SYSTEM_PATH.encode()} | values | approval.variables
    )


def working_folder(request: Request, task: Task) -> str:
    """Where the user stands, if the task wants that and the workspace has it."""
    names = paths.segments(os.fsdecode(request.caller.folder))
    if task.inherit_cwd:
        with suppress(OSError):
            os.close(nofollow.open_folder(request.workspace, *names))
            return os.path.join(request.project, *names)
    return request.project
