"""Finding a project, and reading its task file without being led out of it."""

import os

from mintask_shared.base import paths
from mintask_shared.base.errors import INVALID, USAGE, Failure
from mintask_shared.fs import links, nofollow
from mintask_shared.tasks.taskfile import Author, TaskFile
from mintask_shared.toml import tomlfile

FILE_NAMES = ("minimal.toml", ".minimal/minimal.toml")


def root_of(start: str) -> str | None:
    """The nearest folder with a task file, from the link-free folder `start` upwards."""
    # Someone who stands in .minimal/ means the project around it.
    folder = start.removesuffix("/.minimal") or "/"
    while not any(os.path.lexists(f"{folder}/{name}") for name in FILE_NAMES):
        if folder == "/":
            return None
        folder = os.path.dirname(folder)
    return folder


def find(start: str) -> TaskFile:
    root = root_of(start)
    found = root and read_at(root, must_own=root != start.removesuffix("/.minimal"))
    if not found:
        raise Failure.of(
            USAGE,
            "there is no project here",
            f"no minimal.toml is in {start} or any folder above it",
            "go to a project, name one with -C DIR, or start a minimal.toml with:",
            "[tasks.hello]",
            'bash = "echo hello"',
        )
    return found


def read_setting(path: str) -> bytes | None:
    """A file of the user's own, which may be a link, or be missing."""
    try:
        with nofollow.closing(os.open(path, os.O_PATH)) as handle:
            return nofollow.read_regular(handle, tomlfile.SIZE_LIMIT)
    except FileNotFoundError:
        pass
    except OSError as error:
        raise tomlfile.unreadable(path, error) from None
    # A link to nowhere is a file that has gone missing, not an empty one.
    for link in links.resolve_or_keep(path).links:
        if not os.path.exists(link.path):
            cause = f"the link {link} leads nowhere"
            raise Failure.of(INVALID, f"cannot read {path}", cause, "mend the link, or remove it")
    return None


def read_users(path: str, root: str) -> TaskFile | None:
    """The user's own tasks, for use in the project at `root`."""
    data = read_setting(path)
    return None if data is None else TaskFile(root, tomlfile.Document(path, data), Author.USER)


def read_at(root: str, must_own: bool = False) -> TaskFile | None:
    try:
        folder = nofollow.open_absolute(root)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise tomlfile.unreadable(f"{root}/{FILE_NAMES[0]}", error) from None
    with nofollow.closing(folder):
        return read(folder, root, must_own)


def read(folder: int, root: str, must_own: bool = False) -> TaskFile | None:
    """The task file in an open workspace that a box sees at `root`."""
    for name in FILE_NAMES:
        path = os.path.join(root, name)
        if not os.path.lexists(f"{nofollow.by_descriptor(folder)}/{name}"):
            continue
        if not paths.is_utf8(root):
            raise Failure.of(INVALID, path, "the project's path is not UTF-8", "rename the folder")
        try:
            names = links.resolve_beneath(folder, root, path)
            with nofollow.closing(nofollow.open_beneath(folder, names)) as handle:
                if must_own:
                    _check_owner(path, os.lstat(name, dir_fd=folder), os.fstat(handle))
                data = nofollow.read_regular(handle, tomlfile.SIZE_LIMIT)
        except links.Unfollowable as error:
            fix = "keep the task file inside its project"
            raise Failure.of(INVALID, f"cannot read {path}", str(error), fix) from None
        except OSError as error:
            raise tomlfile.unreadable(path, error) from None
        return TaskFile(root, tomlfile.Document(path, data))
    return None


def _check_owner(path: str, *entries: os.stat_result) -> None:
    # Anyone can leave a minimal.toml in /tmp, above somebody else's working folder.
    if any(entry.st_uid != os.getuid() for entry in entries):
        raise Failure.of(
            INVALID,
            f"will not use {path}",
            "it is above the working folder and belongs to another user",
            "if you do mean that project, name its folder with -C",
        )
