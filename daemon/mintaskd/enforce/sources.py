"""Opening what a box will mount. Only this module makes a Source."""

import os
import stat
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from msgspec import Struct

from mintask_shared.fs import nofollow
from mintask_shared.fs.nofollow import closing


class Source(Struct, frozen=True):
    """An open descriptor that was reached through no link, and whose kind is known."""

    fd: int
    is_file: bool
    shown: str


class WrongKind(OSError):
    pass


class Opener:
    """Opens sources, which stay open for as long as its stack does."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self.root = stack.enter_context(closing(nofollow.open_root()))

    def open(self, folder: int, shown: str, names: Sequence[str], is_file: bool) -> Source:
        fd = self._stack.enter_context(closing(nofollow.open_beneath(folder, names, shown)))
        path = os.path.join(shown, *names)
        mode = os.fstat(fd).st_mode
        if not (stat.S_ISREG(mode) if is_file else stat.S_ISDIR(mode)):
            raise WrongKind(0, f"it is not a {'regular file' if is_file else 'folder'}", path)
        return Source(fd, is_file, path)

    def create(
        self, folder: int, shown: str, names: Sequence[str], is_file: bool, content: bytes = b""
    ) -> Source:
        """Open a source, first making it and its parents, private to the user, if missing."""
        parents = names[:-1] if is_file else names
        with closing(nofollow.open_beneath(folder, parents, shown, create=True)) as parent:
            if is_file:
                with suppress(FileExistsError):
                    nofollow.create_file(parent, names[-1], content)
        return self.open(folder, shown, names, is_file)

    def own_socket(self, folder: int, name: str) -> Source:
        """A socket that the daemon has just bound, in a folder of the store."""
        fd = self._stack.enter_context(closing(nofollow.open_beneath(folder, [name])))
        return Source(fd, True, name)
