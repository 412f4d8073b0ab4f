"""The command that a task's action becomes, with every value kept as data."""

from mintask_shared import arguments, placeholders
from mintask_shared.errors import USAGE, Failure
from mintask_shared.options import Options
from mintask_shared.task import Task
from mintaskd import bashscript
from mintaskd.fixtures import SHELL
from mintaskd.request import Request


def invoke(task: Task, request: Request, flags: Options) -> list[str] | str:
    """The words to run, or the text to print when no box is needed."""
    words = arguments.take_options(task, request.words, flags)
    if flags.help:
        return arguments.help_text(task)
    bound = arguments.bind(task, words)
    if task.action == "echo":
        return arguments.echo_text(task, bound)
    if task.interactive and not request.terminal:
        raise Failure.of(
            USAGE,
            f'task "{task.name}" needs a terminal',
            "it is declared interactive, and stdin or stdout is not a terminal",
            "run it from a terminal, with no pipe or redirection",
        )
    return _words(task, bound)


def _words(task: Task, bound: arguments.Arguments) -> list[str]:
    if task.action == "exec":
        words = (placeholders.fill_word(word, bound.values) for word in task.template)
        return [word for filled in words for word in filled] + list(bound.rest)

    # Values arrive as positional parameters. A prelude moves each into an array of its own,
    # and shares the script's first line so that bash's line numbers stay right.
    prelude, references, values = "", {}, list[str]()
    for number, parameter in enumerate(task.parameters):
        given = bound.values[parameter.name]
        array = f"_mintask_{number}"
        prelude += f'{array}=("${{@:1:{len(given)}}}"); shift {len(given)}; '
        references[parameter.name] = f"${{{array}[@]}}" if parameter.repeats else f"${{{array}}}"
        values += given
    script = prelude + bashscript.with_references(task.template[0], references)
    return [SHELL, "-c", script, "bash", *values, *bound.rest]
