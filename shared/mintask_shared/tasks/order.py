"""The order in which a task and those that it depends on run, and the words that each gets."""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from mintask_shared.base.errors import INVALID, Failure, Problem
from mintask_shared.base.text import nearest, toml_key
from mintask_shared.tasks import arguments
from mintask_shared.tasks.task import Task
from mintask_shared.tasks.taskfile import TaskFile


class Step(Struct, frozen=True):
    file: TaskFile
    task: Task


# Where a task of this file finds the one that it names, and under which name.
Finder = Callable[[TaskFile, str], tuple[TaskFile, str] | None]


def in_the_same_file(file: TaskFile, name: str) -> tuple[TaskFile, str] | None:
    return (file, name) if name in file else None


def in_order(last: Step, find: Finder = in_the_same_file) -> list[Step]:
    """Each task once, after all that it depends on."""
    done: dict[tuple[TaskFile, str], Step] = {}
    way: dict[tuple[TaskFile, str], tuple[Step, Iterator[str]]] = {}
    way[last.file, last.task.name] = last, iter(last.task.depends)
    while way:
        key = next(reversed(way))
        step, waiting = way[key]
        if (name := next(waiting, None)) is None:
            done[key] = way.pop(key)[0]
        elif (found := find(step.file, name)) is None:
            raise _unknown(step, name)
        elif found in way:
            circle = [name for _, name in [*list(way)[list(way).index(found) :], found]]
            raise _fault(step, f"it goes in a circle: {' -> '.join(circle)}", "remove one of those")
        elif found not in done:
            found[0].afford(len(done) + len(way))
            task = found[0].task(found[1])
            way[found] = Step(found[0], task), iter(task.depends)
    return list(done.values())


def shared_words(last: Task, words: Sequence[str], dependency: Task) -> list[str]:
    """A dependency gets the values of the arguments that it declares just as the task does."""
    values = arguments.bind(last, words).values
    shared = {parameter.name: parameter for parameter in last.parameters}
    return [
        f"--{parameter.name}={value}"
        for parameter in dependency.parameters
        if shared.get(parameter.name) == parameter and values[parameter.name] != parameter.default
        for value in values[parameter.name]
    ]


def _unknown(step: Step, name: str) -> Failure:
    guess = nearest(name, step.file.names)
    fix = f'the nearest is "{guess}"' if guess else "declare it in this file, or remove it"
    return _fault(step, f'it names "{name}", and this file has no such task', fix)


def _fault(step: Step, cause: str, fix: str) -> Failure:
    key = ("tasks", step.task.name, "depends")
    return Failure(
        INVALID, Problem(toml_key(*key), cause, fix, where=step.file.document.where(key))
    )
