"""The syntax of a patch key, and plain facts about normalised absolute paths."""

import re
from collections.abc import Iterable

LONGEST_PATH = 4095
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def key_fault(key: str) -> str | None:
    """Why this text cannot be a key, if it cannot."""
    if not key.startswith(("/", "~/")):
        return "a key must start with / or ~/"
    if _CONTROL.search(key):
        return "a key may hold no control character"
    if not {".", ".."}.isdisjoint(key.split("/")):
        return "a key may hold no . or .. segment"
    if len(key.encode(errors="replace")) > LONGEST_PATH:
        return f"a key may be at most {LONGEST_PATH} bytes long"
    return None


def expand(key: str, home: str) -> str:
    """The absolute path that a well-formed key names, less doubled and trailing slashes."""
    return join(segments(home + key[1:] if key.startswith("~") else key))


def second_keys(keys: Iterable[str], home: str) -> dict[int, str]:
    """For each key that repeats a path, by position: the earlier key for that path."""
    first: dict[str, str] = {}
    repeats = {}
    for position, key in enumerate(keys):
        if key_fault(key) is None:
            path = expand(key, home)
            if path in first:
                repeats[position] = first[path]
            first.setdefault(path, key)
    return repeats


def segments(path: str) -> list[str]:
    return [name for name in path.split("/") if name]


def join(names: Iterable[str]) -> str:
    return "/" + "/".join(names)


def is_normal(path: str) -> bool:
    names = segments(path)
    return path == join(names) and "\0" not in path and {".", ".."}.isdisjoint(names)


def within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies in it."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def below(path: str, folder: str) -> list[str]:
    """The names that lead from `folder` down to `path`."""
    return segments(path[len(folder) :])


def abbreviate(path: str, *homes: str) -> str:
    """The path as a key: from ~/ when it lies in the home."""
    for home in homes:
        if within(path, home):
            return "~" + join(below(path, home))
    return path


def is_utf8(text: str) -> bool:
    """A file name can hold bytes that no TOML or JSON string can."""
    return not any("\ud800" <= character <= "\udfff" for character in text)
