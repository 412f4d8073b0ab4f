"""Finds the repository of a linked worktree or a submodule, without running git on the host."""

import os

from mintask.gate import survey
from mintask_shared.base import paths
from mintask_shared.fs import keys, nofollow


def pointed_to(project: str) -> survey.Sight | None:
    """The repository that the project's `.git` names, when that is not itself a folder.

    The project wrote that pointer, so the answer is only a path to offer to the gate.
    """
    pointer = f"{project}/.git"
    if os.path.islink(pointer):
        own = survey.look(pointer).forms[-1]
    elif (text := _line(pointer)).startswith("gitdir: "):
        own = os.path.normpath(os.path.join(project, text.removeprefix("gitdir: ")))
    else:
        return None
    common = os.path.normpath(os.path.join(own, _line(f"{own}/commondir")))
    common = paths.join(paths.segments(common))
    if os.path.isdir(f"{common}/objects") and os.path.isfile(f"{common}/HEAD"):
        return survey.look(common)
    return None


def _line(path: str) -> str:
    try:
        with nofollow.closing(os.open(path, os.O_PATH | os.O_NOFOLLOW)) as handle:
            text = os.fsdecode(nofollow.read_regular(handle, keys.LONGEST_PATH))
    except OSError:
        return ""
    return "" if "\0" in text else text.rstrip("\r\n")
