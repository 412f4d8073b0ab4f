"""Copying a tree by descriptor. Links stay links, and none is followed on either side."""

import errno
import os
import stat
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, suppress
from typing import NamedTuple

from mintask_shared.fs import nofollow
from mintask_shared.fs.nofollow import closing
from mintask_shared.fs.removal import open_owned
from mintask_shared.state.store import draft_name

_CHUNK = 8 << 20

# Told of each entry and each chunk. It stops the copy by raising.
Advance = Callable[[int, int], None]


def unheard(entries: int, size: int) -> None:
    """The Advance of work that nobody waits for."""


class _Level(NamedTuple):
    source: int
    target: int
    names: Iterator[str]
    shown: str
    held: ExitStack


def copy_tree(
    source: int, target: int, shown: str, advance: Advance, skip: Container[str] = ()
) -> None:
    """Copy a folder's contents over another's, except the top-level names in `skip`."""
    with closing(nofollow.open_folder(source)) as top:
        names = [name for name in os.listdir(top) if name not in skip]
    levels = [_Level(source, target, iter(names), shown, ExitStack())]
    try:
        while levels:
            level = levels[-1]
            name = next(level.names, None)
            if name is None:
                levels.pop().held.close()
                continue
            advance(1, 0)
            try:
                levels += _copy_entry(level, name, advance)
            except OSError as error:
                error.filename = f"{level.shown}/{name}"
                raise
    finally:
        for level in levels:
            level.held.close()


def _copy_entry(level: _Level, name: str, advance: Advance) -> list[_Level]:
    try:
        handle = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=level.source)
    except FileNotFoundError:
        return []
    with closing(handle):
        mode = os.fstat(handle).st_mode
        if stat.S_ISDIR(mode):
            return [_enter(level, name, handle, mode)]
        if stat.S_ISREG(mode):
            copy_file(handle, level.target, name, advance)
        elif stat.S_ISLNK(mode):
            draft = draft_name()
            os.symlink(os.readlink("", dir_fd=handle), draft, dir_fd=level.target)
            _put_in_place(level.target, draft, name)
    return []


def _enter(level: _Level, name: str, handle: int, mode: int) -> _Level:
    with ExitStack() as held:
        source = held.enter_context(closing(nofollow.open_folder(handle)))
        with suppress(FileNotFoundError):
            found = os.lstat(name, dir_fd=level.target).st_mode
            if stat.S_ISREG(found):
                raise OSError(
                    errno.ENOTDIR, "the session has a file there, and a copy deletes none"
                )
            if not stat.S_ISDIR(found):
                os.unlink(name, dir_fd=level.target)
        with suppress(FileExistsError):
            os.mkdir(name, 0o700, dir_fd=level.target)
        target = held.enter_context(closing(open_owned(level.target, name)))
        held.callback(os.fchmod, target, mode & 0o777)
        names = iter(os.listdir(source))
        return _Level(source, target, names, f"{level.shown}/{name}", held.pop_all())


def copy_file(handle: int, folder: int, name: str, advance: Advance) -> None:
    """Write beside `name` and rename, so that what is there is replaced, not written through."""
    draft = draft_name()
    with closing(os.open(nofollow.by_descriptor(handle), os.O_RDONLY)) as source:
        target = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
        try:
            with closing(target):
                found = os.fstat(source)
                _copy_data(source, target, advance)
                os.ftruncate(target, found.st_size)
                os.fchmod(target, found.st_mode & 0o777)
                os.utime(target, ns=(found.st_atime_ns, found.st_mtime_ns))
        except BaseException:
            os.unlink(draft, dir_fd=folder)
            raise
    _put_in_place(folder, draft, name)


def _copy_data(source: int, target: int, advance: Advance) -> None:
    """Holes stay holes, or a file that takes no room could fill the disk."""
    position = 0
    while True:
        try:
            position = os.lseek(source, position, os.SEEK_DATA)
        except OSError as error:
            if error.errno == errno.ENXIO:
                return
            raise
        size = min(os.lseek(source, position, os.SEEK_HOLE) - position, _CHUNK)
        os.lseek(target, position, os.SEEK_SET)
        if not (copied := os.sendfile(target, source, position, size)):
            return
        position += copied
        advance(0, copied)


def _put_in_place(folder: int, draft: str, name: str) -> None:
    try:
        os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except IsADirectoryError:
        os.unlink(draft, dir_fd=folder)
        raise OSError(
            errno.EISDIR, "the session has a folder there, and a copy deletes none"
        ) from None
