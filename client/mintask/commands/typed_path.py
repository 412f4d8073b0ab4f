"""A path that the user typed, treated as if a task had declared it."""

import os

from mintask.commands import launch
from mintask.gate import survey
from mintask.gate.judgement import Case, Judgement, judge
from mintask.policy import schema
from mintask_shared.base import paths, places
from mintask_shared.base.errors import USAGE, Failure
from mintask_shared.base.modes import Access, Kind
from mintask_shared.fs import keys
from mintask_shared.tasks.options import Options
from mintask_shared.tasks.task import Patch


def key_for(path: str, flags: Options) -> str:
    """A path as the user typed it, as a key."""
    key = schema.as_key(path)
    if path and not key.startswith(("/", "~/")):
        key = f"{launch.working_folder(flags)}/{key}"
    # As for the shell, .. counts from where a link leads. Links after the last one are kept.
    climbed, dots, tail = (key + "/").rpartition("/../")
    if dots:
        key = f"{os.path.realpath(os.path.expanduser(climbed + dots))}/{tail}"
    if fault := keys.key_fault(key := _without_dots(key)):
        raise Failure.of(USAGE, f'no task could ask for "{path}"', fault, "correct the path")
    if not paths.is_utf8(key):
        raise Failure.of(USAGE, f'no task could ask for "{path}"', "it is not UTF-8", "rename it")
    return key


def _without_dots(key: str) -> str:
    first, slash, rest = key.partition("/")
    return first + slash + "/".join(name for name in paths.segments(rest) if name != ".")


def trial(key: str, read_only: bool, flags: Options) -> Judgement:
    """What the gate would say if a task of the project at hand declared this key."""
    is_file = survey.look(keys.expand(key, places.home())).kind == "file"
    root = launch.project_root(flags) or "/"
    case = Case(
        title="",
        project=root,
        patches=[Patch(key, Kind.of(is_file=is_file), Access.of(read_only=read_only))],
    )
    return judge(case, schema.load(places.policy_file()))
