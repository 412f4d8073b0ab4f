"""A box as a value: what is at each path, in an order that is safe to mount."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from mintask_shared.base import paths
from mintask_shared.base.errors import REFUSED, Failure
from mintask_shared.fs import links, protected
from mintaskd.enforce.sources import Source

_MOST_ROUNDS = 16


class Bind(Struct, frozen=True):
    """Something of the user's."""

    path: str
    source: Source
    read_only: bool


class System(Struct, frozen=True):
    """Read-only, and mounted by name, since no box can write to it or to the way there."""

    path: str
    source: str


class Private(Struct, frozen=True):
    path: str
    mode: int = 0o755
    read_only: bool = False


class Symlink(Struct, frozen=True):
    path: str
    target: str


class File(Struct, frozen=True):
    path: str
    content: bytes
    mode: int = 0o644


class Folder(Struct, frozen=True):
    path: str


Entry = Bind | System | Private | Symlink | File | Folder


class Plan(Struct, frozen=True):
    entries: Sequence[Entry]
    command: Sequence[str]
    environment: dict[str, bytes]
    folder: str
    network: bool
    umask: int = 0o022


class _View:
    """What a box would find at a path, given some entries."""

    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.at = {entry.path: entry for entry in entries}

    def covering(self, path: str, skip: Entry | None = None) -> Entry | None:
        while path:
            if (entry := self.at.get(path)) is not None and entry is not skip:
                return entry
            path = path.rpartition("/")[0]
        return None

    def resolve(self, path: str, skip: Entry | None = None) -> str:
        def read_link(here: str) -> str | None:
            entry = self.covering(here, skip)
            if entry is None or entry.path == here:
                return entry.target if isinstance(entry, Symlink) else None
            if isinstance(entry, Bind):
                return links.link_beneath(entry.source.fd, paths.below(here, entry.path), here)
            if isinstance(entry, System):
                return links.link_on_host(entry.source + here[len(entry.path) :])
            return None

        try:
            return links.resolve(path, read_link).path
        except links.Unfollowable as error:
            raise _unplaceable(path, str(error)) from None


def lay_out(
    fixtures: Sequence[Entry], binds: Sequence[Bind], markers: Iterable[str] = ()
) -> list[Entry]:
    """Everything in a box, parents first, with no link on the way to any of it.

    Bubblewrap before 0.12 follows such a link on the host's side. So a bind whose path meets one
    is mounted where the link leads in the box, and thereby appears at its own path too.
    Of two binds for one place the later wins. `markers` are empty folders, made only where
    nothing but the box would see them.
    """
    wanted = list({bind.path: bind for bind in binds}.values())
    placed = wanted
    for _ in range(_MOST_ROUNDS):
        view = _View(_combine(fixtures, placed))
        before = placed
        placed = [
            replace(bind, path=view.resolve(bind.path, skip=previous))
            for bind, previous in zip(wanted, before, strict=True)
        ]
        if placed == before:
            break
    for bind, at in zip(wanted, placed, strict=True):
        if reason := protected.reserved(at.path):
            raise _unplaceable(bind.path, f"in the box it leads to {at.path}, and {reason}")

    entries = _combine(fixtures, placed)
    view = _View(entries)
    entries += [Folder(path) for path in markers if _is_private(view, path)]
    entries.sort(key=lambda entry: paths.segments(entry.path))
    _check_link_free(entries)
    return entries


def _combine(fixtures: Sequence[Entry], binds: Sequence[Bind]) -> list[Entry]:
    """The user's binds hide the fixtures that lie in them. A fixture link is followed instead."""
    users = _View(binds)
    kept = {
        entry.path: entry for entry in fixtures if not users.covering(entry.path.rpartition("/")[0])
    }
    for path, bind in users.at.items():
        if not isinstance(kept.get(path), Symlink):
            kept[path] = bind
    return list(kept.values())


def _is_private(view: _View, path: str) -> bool:
    if not paths.is_normal(path) or protected.reserved(path):
        return False
    entry = view.covering(path)
    return entry is None or (isinstance(entry, Private) and not entry.read_only)


def _check_link_free(entries: Sequence[Entry]) -> None:
    """Replay the mounts in order, as bubblewrap will, and look at the way to each."""
    view = _View()
    for entry in entries:
        if view.resolve(entry.path) != entry.path:
            raise _unplaceable(entry.path, "the links on the way to it do not settle")
        view.at[entry.path] = entry


def _unplaceable(path: str, cause: str) -> Failure:
    fix = "remove the link, or declare the path that it leads to"
    return Failure.of(REFUSED, f"nothing can be mounted at {path}", cause, fix)
