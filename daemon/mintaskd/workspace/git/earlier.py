"""Guard rails around a project's repository. Git itself is never run on the host."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from mintask_shared.base import paths
from mintask_shared.base.errors import Problem, describe
from mintask_shared.fs import keys, links, nofollow
from mintask_shared.fs.nofollow import closing
from mintaskd.box.plan import Bind
from mintaskd.core.request import Request
from mintaskd.enforce.sources import Opener, Source


class Git:
    """The binds that guard a repository, and the markers that keep its other worktrees alive."""

    def __init__(self, request: Request, extras: Sequence[Bind], opener: Opener) -> None:
        self._request = request
        self._opener = opener
        self.pins: list[Bind] = []
        self.guards: list[Bind] = []
        self.markers: list[str] = []
        self.warnings: list[Problem] = []
        repository = self._repository(extras)
        if request.guard_git:
            self._guard(repository)
        if repository:
            self.markers = list(_other_worktrees(repository))

    def _in_project(self, path: str, is_file: bool) -> Source | None:
        names = paths.below(path, self._request.project)
        with suppress(OSError):
            return self._opener.open(self._request.workspace, self._request.project, names, is_file)
        return None

    def _repository(self, extras: Sequence[Bind]) -> Bind | None:
        path = self._request.repository or f"{self._request.project}/.git"
        if not paths.is_normal(path) or not paths.within(path, self._request.project):
            return next((bind for bind in extras if bind.path == path and not bind.read_only), None)
        source = self._in_project(path, is_file=False)
        return Bind(path, source, read_only=False) if source else None

    def _guard(self, repository: Bind | None) -> None:
        # A mount point cannot be renamed or removed, so neither can the guards beneath it.
        pointer = f"{self._request.project}/.git"
        if source := self._in_project(pointer, is_file=True):
            self.guards.append(Bind(pointer, source, read_only=True))
        elif links.link_beneath(self._request.workspace, [".git"], pointer):
            self._warn(".git", "it is a link, and a link cannot be pinned")
        if repository is None:
            return
        self.pins.append(repository)
        for name, is_file in (("hooks", False), ("config", True)):
            try:
                source = self._opener.create(repository.source.fd, repository.path, [name], is_file)
            except OSError as error:
                self._warn(f".git/{name}", describe(error))
            else:
                self.guards.append(Bind(f"{repository.path}/{name}", source, read_only=True))

    def _warn(self, name: str, cause: str) -> None:
        fix = "put a plain one there, or set guard_git = false under [box] in your policy"
        self.warnings.append(
            Problem(f"{name} could not be made read-only", cause, fix, level="warning")
        )


def _other_worktrees(repository: Bind) -> Iterator[str]:
    """The path of each linked worktree's `.git`. Git prunes a worktree when that is missing."""
    try:
        records = nofollow.open_folder(repository.source.fd, "worktrees")
    except OSError:
        return
    with closing(records):
        for name in os.listdir(records):
            with suppress(OSError):
                text = nofollow.read_beneath(records, [name, "gitdir"], keys.LONGEST_PATH)
                record = f"{repository.path}/worktrees/{name}"
                path = os.path.normpath(os.path.join(record, os.fsdecode(text).rstrip("\r\n")))
                if path.endswith("/.git"):
                    yield path
