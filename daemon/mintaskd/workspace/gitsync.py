"""What `session sync` does with `.git`, which cannot be merged file by file.

Copied over, it would bury the session's commits, and keep refs that the project has since dropped.
So it is replaced whole while it is still as it was copied, and left alone once it is not.
"""

import hashlib
import os
from contextlib import suppress

from mintask_shared.fs import nofollow
from mintask_shared.fs.nofollow import closing
from mintask_shared.fs.removal import remove
from mintask_shared.state.store import draft_name
from mintaskd.workspace import copying


def digest(workspace: int) -> str:
    """Changes with any file in `.git` but the index, which even `git status` rewrites."""
    seen = []
    with suppress(OSError, RecursionError):
        for folder, _, files, fd in os.fwalk(".git", dir_fd=workspace):
            seen += [(folder, name, os.lstat(name, dir_fd=fd).st_mtime_ns) for name in files]
    kept = sorted(entry for entry in seen if entry[:2] != (".git", "index"))
    return hashlib.sha256(ascii(kept).encode()).hexdigest()


def has_repository(workspace: int) -> bool:
    with suppress(OSError):
        os.close(nofollow.open_folder(workspace, ".git"))
        return True
    return False


def refresh(
    project: int, workspace: int, as_copied: str, shelf: int, advance: copying.Advance
) -> str | None:
    """Replace the session's repository, unless it has changed. Returns the new copy's digest."""
    if digest(workspace) != as_copied:
        return None
    # Made in the store, where no box can reach it and a crash's leftovers are swept.
    with closing(nofollow.open_folder(shelf, name := draft_name(), create=True)) as draft:
        try:
            with (
                closing(nofollow.open_folder(project, ".git")) as source,
                closing(nofollow.open_folder(draft, ".git", create=True)) as target,
            ):
                copying.copy_tree(source, target, ".git", advance)
            if digest(workspace) != as_copied:
                return None
            copied = digest(draft)  # Now, before a box can commit to it.
            os.rename(".git", "old", src_dir_fd=workspace, dst_dir_fd=draft)
            os.rename(".git", ".git", src_dir_fd=draft, dst_dir_fd=workspace)
            return copied
        finally:
            remove(shelf, name)
