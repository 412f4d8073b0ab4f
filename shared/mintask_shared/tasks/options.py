"""mintask's own flags, which may stand anywhere before a `--`."""

from collections.abc import Container, Sequence

from msgspec import Struct

from mintask_shared.base.errors import USAGE, Failure

RUN = ("run TASK", "task run TASK")


class Options(Struct):
    directory: str | None = None
    no_input: bool = False
    no_network: bool = False
    help: bool = False


def _take_one(word: str, pending: list[str], options: Options) -> bool:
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
        return False
    return True


def take(words: Sequence[str], options: Options, with_value: Container[str] = ()) -> list[str]:
    """Move mintask's flags into `options`, and return the other words.

    The word after one of the flags `with_value` is that flag's, even if it reads --no-input.
    """
    others: list[str] = []
    pending = list(reversed(words))
    while pending:
        word = pending.pop()
        if word == "--":
            return [*others, word, *reversed(pending)]
        if not _take_one(word, pending, options):
            others.append(word)
            if word in with_value and pending:
                others.append(pending.pop())
    return others


def split(words: Sequence[str], options: Options, *shapes: str) -> list[str] | None:
    """If the words start as one of these shapes does, its capitals' words, then the task's own.

    Only the task's types can tell its values from mintask's flags, so its words stay as they
    are. -C cannot wait for that, and counts wherever it could not be a value.
    """
    for shape in map(str.split, shapes):
        found = Options()
        pending = list(reversed(words))
        head: list[str] = []
        while pending and len(head) < len(shape):
            if not _take_one(word := pending.pop(), pending, found):
                head.append(word)
        blanks = [w for part, w in zip(shape, head, strict=False) if part.isupper()]
        fixed = [part for part in shape if not part.isupper()]
        if len(head) == len(shape) and head[: len(fixed)] == fixed and head[-1][:1] != "-":
            tail = pending[::-1]
            take(words[: len(words) - len(tail)], options)
            options.directory = _directory_in(tail) or options.directory
            return blanks + tail
    return None


def _directory_in(words: Sequence[str]) -> str | None:
    directory = None
    for before, word, after in zip(["", *words], words, [*words[1:], None], strict=False):
        if word == "--":
            break
        # A -C with a plain word after it cannot be a value: that word would be left over.
        if word == "-C" and after and not after.startswith("-"):
            directory = after
        elif word.startswith("-C") and (not before.startswith("--") or "=" in before):
            directory = word[2:] or after
    return directory
