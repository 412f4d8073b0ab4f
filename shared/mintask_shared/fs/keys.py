"""The syntax of a patch key."""

import re
from collections.abc import Sequence

from mintask_shared.base.paths import below, join, segments, within

LONGEST_PATH = 4095
_LONGEST_NAME = 255
_CONTROL = r"[\x00-\x1f\x7f-\x9f]"


def key_fault(key: str) -> str | None:
    """Why this text cannot be a key, if it cannot."""
    if not key.startswith(("/", "~/")):
        return "a key must start with / or ~/"
    if not key.isprintable() and re.search(_CONTROL, key):
        return "a key may hold no control character"
    if not {".", ".."}.isdisjoint(key.split("/")):
        return "a key may hold no . or .. segment"
    if len(data := key.encode(errors="replace")) > LONGEST_PATH:
        return f"a key may be at most {LONGEST_PATH} bytes long"
    if max(map(len, data.split(b"/"))) > _LONGEST_NAME:
        return f"a key may hold no name of more than {_LONGEST_NAME} bytes"
    return None


def expand(key: str, home: str) -> str:
    """The absolute path that a well-formed key names, less doubled and trailing slashes."""
    return join(segments(home + key[1:] if key.startswith("~") else key))


def clashes(declared: Sequence[tuple[str, bool]], home: str) -> dict[int, str]:
    """Why each of these keys cannot stand beside another, by position. True marks a file."""
    paths = {n: expand(key, home) for n, (key, _) in enumerate(declared) if not key_fault(key)}
    first = {path: n for n, path in reversed(paths.items())}
    found = {}
    for position, path in paths.items():
        if first[path] != position:
            found[position] = f'"{declared[first[path]][0]}" names the same path'
        while path := path.rpartition("/")[0]:
            if path in first and declared[first[path]][1]:
                found[position] = f'it lies beneath "{declared[first[path]][0]}", which is a file'
    return found


def abbreviate(path: str, *homes: str) -> str:
    """The path as a key: from ~/ when it lies in the home."""
    for home in homes:
        if within(path, home):
            return "~" + join(below(path, home))
    return path
