"""The command that a task's action becomes, with every value kept as data."""

import re
from collections.abc import Sequence

from mintask_shared.base.errors import INVALID, USAGE, Failure
from mintask_shared.tasks import arguments, commandsize, placeholders
from mintask_shared.tasks.task import Task
from mintaskd.box.fixtures import SHELL
from mintaskd.run import bashscript, cmdcmd


def invoke(
    task: Task, words: Sequence[str], *, terminal: bool, session: str | None
) -> list[str] | str:
    """The words to run, or the text to print when no box is needed."""
    bound = arguments.bind(task, words, session)
    if task.action == "echo":
        return arguments.echo_text(task, bound)
    arguments.check_terminal(task, terminal)
    command = _bash_words(task, bound) if task.action == "bash" else _exec_words(task, bound)
    if task.action == "cmdcmd":
        command = [SHELL, "-c", cmdcmd.SCRIPT, "cmdcmd", *command]
    commandsize.check_words(task, command, USAGE if words else INVALID)
    return command


def _exec_words(task: Task, bound: arguments.Arguments) -> list[str]:
    filled = (placeholders.fill_word(word, bound.values) for word in task.template)
    words = [word for each in filled for word in each] + list(bound.rest)
    if not words or not words[0]:
        cause = "the argument that names its command is empty"
        raise Failure.of(USAGE, f'task "{task.name}" has no command', cause, "give it a value")
    return words


def _bash_words(task: Task, bound: arguments.Arguments) -> list[str]:
    # Values arrive as positional parameters. A prelude moves each into an array of its own,
    # and shares the script's first line so that bash's line numbers stay right.
    prelude, references, values = "", {}, list[str]()
    for number, parameter in enumerate(task.parameters):
        given = bound.values[parameter.name]
        array = f"_mintask_{number}"
        prelude += f'{array}=("${{@:1:{len(given)}}}"); shift {len(given)}; '
        references[parameter.name] = f"${{{array}[@]}}" if parameter.repeats else f"${{{array}}}"
        values += given
    try:
        rewritten = bashscript.with_references(task.template[0], references)
    except RecursionError:
        cause = "its here-documents are nested too deep"
        raise Failure.of(INVALID, f'task "{task.name}"', cause, "flatten them") from None
    free_text = {p.name for p in task.parameters if p.scalar == "string" and not p.choices}
    for name in sorted(rewritten.in_arithmetic & free_text):
        if not re.fullmatch(r"[0-9 ().%*/+-]*", " ".join(bound.values[name])):
            cause = "the script does arithmetic with it, where bash would run it as code"
            raise Failure.of(USAGE, f"--{name} has a wrong value", cause, "give a number")
    return [SHELL, "-c", prelude + rewritten.script, "bash", *values, *bound.rest]
