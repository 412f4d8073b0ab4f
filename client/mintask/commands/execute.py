"""`mintask exec`. It loads nothing that reads a task."""

from collections.abc import Sequence

from mintask.commands import host
from mintask.commands.extras import Extras
from mintask.commands.launch import Launch
from mintask.commands.places import project_root
from mintask.gate.case import Case
from mintask_shared.base.errors import USAGE, Failure
from mintask_shared.tasks.options import Line, Options


def execute(flags: Options, line: Line, program: str, words: Sequence[str]) -> int:
    if not program:
        raise Failure.of(USAGE, "no command was given", "its name is empty", "name a program")
    extras = Extras.read(line, flags)
    case = Case.of_command(project_root(flags), extras.typed)
    return host.carry_out([Launch(case, words=[program, *words])], flags, extras)
