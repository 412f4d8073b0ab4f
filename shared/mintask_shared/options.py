"""mintask's own flags, which may stand anywhere before a `--`."""

from collections.abc import Container, Sequence

from msgspec import Struct

from mintask_shared.errors import USAGE, Failure


class Options(Struct):
    directory: str | None = None
    no_input: bool = False
    no_network: bool = False
    help: bool = False


def take(words: Sequence[str], options: Options, switches: Container[str] = ()) -> list[str]:
    """Move mintask's flags into `options`, and return the other words.

    The word after a task's own flag is its value, even if it reads --no-input, unless the flag
    is one of `switches`, which need no value.
    """
    others: list[str] = []
    pending = list(reversed(words))
    while pending:
        word = pending.pop()
        if word == "--":
            return [*others, word, *reversed(pending)]
        if word == "--no-input":
            options.no_input = True
        elif word == "--no-network":
            options.no_network = True
        elif word in ("-h", "--help"):
            options.help = True
        elif word.startswith("-C"):
            if word == "-C" and not pending:
                raise Failure.of(USAGE, "-C needs a folder", "nothing follows it", "write -C DIR")
            options.directory = word[2:] or pending.pop()
        else:
            others.append(word)
            if word.startswith("--") and "=" not in word and word[2:] not in switches and pending:
                others.append(pending.pop())
    return others


def split_run(words: Sequence[str]) -> list[str] | None:
    """What follows `run` or `task run`, if the words start with either."""
    for command in (["run"], ["task", "run"]):
        if list(words[: len(command)]) == command:
            return list(words[len(command) :])
    return None
