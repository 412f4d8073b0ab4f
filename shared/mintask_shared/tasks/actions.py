"""What a task does: its one action, as words or text with the placeholders marked."""

import re
from collections.abc import Container
from typing import Literal

from mintask_shared.tasks import placeholders
from mintask_shared.toml.tomlfile import Node

# The kernel takes 128 KiB for one argument or variable; the rest is left for what mintask adds.
LONGEST_TEXT = 120 * 1024

SPELLINGS: dict[str, Literal["exec", "bash", "echo", "cmdcmd"]] = {
    "exec": "exec",
    "cmd": "exec",
    "bash": "bash",
    "echo": "echo",
    "cmdcmd": "cmdcmd",
}

_PIECE = r"""(?s)[^ \t\r\n'"\\]+|[ \t\r\n]+|'[^']*'|"[^"\\]*(?:\\.[^"\\]*)*"|\\."""


def short_text(node: Node) -> str:
    text = node.read(str)
    if len(text.encode()) > LONGEST_TEXT:
        cause = f"it is longer than the limit of {LONGEST_TEXT >> 10} KiB"
        raise node.fault(cause, "move the text into a file of its own")
    return text


def template(action: Node, declared: Container[str]) -> tuple[str, ...]:
    if action.name == "echo":
        return (placeholders.mark(action.read(str), declared),)
    if action.name == "bash":
        return (placeholders.mark(short_text(action), declared),)
    words = [placeholders.mark(short_text(item), declared) for item in action.items()]
    if isinstance(action.value, str):
        try:
            words = split(words[0])
        except ValueError as error:
            fix = "close the quote, or write the words as a list"
            raise action.fault(f"it cannot be split into words: {error}", fix) from None
    if not words or not words[0]:
        raise action.fault("it is empty", "name a command")
    return tuple(words)


def split(text: str) -> list[str]:
    """The words that a shell would find, with nothing expanded.

    Not shlex, which cuts `a#b` short once it knows comments, and is quadratic in a long word.
    """
    if set(text).isdisjoint("\t\r\n'\"\\#"):  # Most commands, which then compile no pattern.
        return [word for word in text.split(" ") if word]
    words: list[list[str]] = [[]]
    position, pieces = 0, re.compile(_PIECE)
    while position < len(text):
        if text[position] == "#" and not words[-1]:
            end = text.find("\n", position)
            position = len(text) if end < 0 else end
            continue
        if not (piece := pieces.match(text, position)):
            left = text[position]
            raise ValueError("it ends in \\" if left == "\\" else f"a {left} is not closed")
        position = piece.end()
        if piece[0][0] in " \t\r\n":
            words.append([])
        elif piece[0] != "\\\n":
            words[-1].append(_unquoted(piece[0]))
    return ["".join(word) for word in words if word]


def _unquoted(piece: str) -> str:
    if piece[0] == "'":
        return piece[1:-1]
    if piece[0] == '"':
        return re.sub(r'\\(?:([$`"\\])|\n)', r"\1", piece[1:-1])
    return piece.removeprefix("\\")
