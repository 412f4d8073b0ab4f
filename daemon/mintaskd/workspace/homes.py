"""A home that lasts, in which nothing that an earlier box left gets in a mount's way."""

import fcntl
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from mintask_shared.base import paths
from mintask_shared.base.modes import Kind
from mintask_shared.fs import links, nofollow
from mintask_shared.fs.nofollow import closing
from mintask_shared.fs.removal import open_owned
from mintaskd.box.mounts import Bind, Entry, Origin
from mintaskd.box.plan import View

_Way = tuple[str, ...]
_HOMES = (Origin.HOME, Origin.SESSION_HOME)


def clear_ways(binds: Sequence[Bind]) -> None:
    """Let a plan follow the links in a session's home. None may lie on the way to the workspace."""
    for home in (bind for bind in binds if bind.origin is Origin.SESSION_HOME):
        for bind in (bind for bind in binds if paths.within(bind.path, home.path)):
            if bind.origin is Origin.WORKSPACE:
                _make_way(home.source.fd, tuple(paths.below(bind.path, home.path)), Kind.FOLDER, [])
            with suppress(links.Unfollowable):  # The plan refuses that, if it must.
                links.resolve_beneath(home.source.fd, home.path, bind.path, unlock=True)


@contextmanager
def with_mount_points(entries: Sequence[Entry]) -> Iterator[None]:
    """Make a place in the lasting home for each mount that lies in it, if the box has that home."""
    home = next((e for e in entries if isinstance(e, Bind) and e.origin in _HOMES), None)
    if home is None:
        yield
        return
    view, made = View(entries), list[tuple[_Way, Kind]]()
    with closing(nofollow.open_folder(home.source.fd)) as top:
        fcntl.flock(top, fcntl.LOCK_SH)
        try:
            for entry in entries:
                if view.covering(entry.path, skip=entry) is home:
                    kind = entry.source.kind if isinstance(entry, Bind) else Kind.FOLDER
                    _make_way(top, tuple(paths.below(entry.path, home.path)), kind, made)
            yield
        finally:
            _remove(top, made)


def _make_way(top: int, way: _Way, kind: Kind, made: list[tuple[_Way, Kind]]) -> None:
    for depth, name in enumerate(way):
        wanted = kind if depth == len(way) - 1 else Kind.FOLDER
        with closing(nofollow.open_beneath(top, way[:depth])) as folder:
            if _make(folder, name, wanted):
                made.append((way[: depth + 1], wanted))
            elif wanted is Kind.FOLDER:
                os.close(open_owned(folder, name))


def _make(folder: int, name: str, kind: Kind) -> bool:
    """Whether it had to be made. A link or the wrong kind is renamed, so that nothing is lost."""
    with suppress(FileNotFoundError):
        is_right = stat.S_ISREG if kind is Kind.FILE else stat.S_ISDIR
        if is_right(os.lstat(name, dir_fd=folder).st_mode):
            return False
        aside = f"{name[:50]}.aside-{os.urandom(4).hex()}"
        os.rename(name, aside, src_dir_fd=folder, dst_dir_fd=folder)
    try:
        if kind is Kind.FILE:
            nofollow.create_file(folder, name, b"")
        else:
            os.mkdir(name, 0o700, dir_fd=folder)
    except FileExistsError:  # Another box of this project is starting.
        return False
    return True


def _remove(top: int, made: Sequence[tuple[_Way, Kind]]) -> None:
    """An empty ~/.npmrc would mislead a later run. One that another box uses has to stay."""
    try:
        fcntl.flock(top, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return
    for (*way, name), kind in reversed(made):
        with suppress(OSError), closing(nofollow.open_beneath(top, way)) as folder:
            if kind is Kind.FOLDER:
                os.rmdir(name, dir_fd=folder)
            elif os.lstat(name, dir_fd=folder).st_size == 0:
                os.unlink(name, dir_fd=folder)
    fcntl.flock(top, fcntl.LOCK_UN)  # A child that is being started may share the descriptor.
