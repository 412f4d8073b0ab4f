"""From a rule's text to lists of segments, and from a path back to a rule for it alone."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from mintask_shared.fs import keys

MOST_CHOICES = 1000
ANY_DEPTH = None  # The segment `**`.

_SUBSTITUTION = r"\\.|\$\$|\$(\w+)|\$\{(\w+)\}|\$\{"


class PatternError(Exception):
    def __init__(self, cause: str, fix: str) -> None:
        self.cause = cause
        self.fix = fix


class Glob:
    """A segment with a wildcard in it. wcmatch decides what it matches."""

    def __init__(self, text: str, needle: str) -> None:
        self.text = text
        # Every match holds this text, so most names need no closer look, and most runs no wcmatch.
        self.needle = needle
        # Nor does a lone * between plain text, which is all that the usual secrets call for.
        is_plain = text.count("*") == 1 and not any(sign in text for sign in "?[\\")
        self._ends = text.split("*") if is_plain else None

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        from wcmatch import fnmatch

        flags = fnmatch.DOTMATCH | fnmatch.CASE | fnmatch.FORCEUNIX
        return re.compile(fnmatch.translate(self.text, flags=flags)[0][0])

    def matches(self, name: str) -> bool:
        if self.needle not in name:
            return False
        if self._ends:
            start, end = self._ends
            return name.startswith(start) and name.endswith(end, len(start))
        return self._regex.match(name) is not None

    def is_impossible(self) -> bool:
        return "[" in self.text and "(?!)" in self._regex.pattern


Segment = str | Glob | None


def escape(text: str) -> str:
    """A pattern that matches this text alone."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", text).replace("$", "$$")


def _literal(value: str) -> str:
    return re.sub(r"[^\w/]", r"\\\g<0>", value)


def of_paths(
    text: str, anchored: bool, homes: Sequence[str], lookup: Callable[[str], str]
) -> Iterator[tuple[Segment, ...]]:
    """Each pattern that a rule stands for, once variables, braces and ~ are expanded."""
    for home in homes if "~" in text or "HOME" in text else homes[:1]:
        for choice in _choices(_substitute(text, home, lookup)):
            if choice == "~" or choice.startswith("~/"):
                choice = _literal(home) + choice[1:]
            elif choice.startswith("~"):
                raise PatternError("~ must be followed by /", "write ~/ for your home, \\~ for a ~")
            elif not choice.startswith("/"):
                if anchored and not choice.startswith("**"):
                    cause = "an allow may not be relative, since it would match at any depth"
                    raise PatternError(cause, "start it with / or ~/")
                choice = "**/" + choice
            yield tuple(map(_segment, re.findall(r"(?:\\[^/]|[^/\\])+", choice)))


def of_names(text: str) -> Iterator[tuple[Segment, ...]]:
    for choice in _choices(text.replace("$$", "\\$")):
        yield (_segment("*" if choice == "**" else choice),)


def _substitute(text: str, home: str, lookup: Callable[[str], str]) -> str:
    def value(match: re.Match[str]) -> str:
        if name := match[1] or match[2]:
            found = home if name == "HOME" else lookup(name)
            if found.startswith("~"):  # Taken literally, it would make a deny match nothing.
                cause = f'${name} is "{found}", and a ~ in a value is not the home'
                raise PatternError(cause, f"set {name} to the full path")
            return _literal(found)
        if match[0] == "${":
            raise PatternError("${ does not start a ${NAME}", "close it, or write $$ for a $")
        return "\\$" if match[0] == "$$" else match[0]

    return re.sub(_SUBSTITUTION, value, text, flags=re.ASCII | re.DOTALL) if "$" in text else text


def _choices(text: str) -> list[str]:
    if len(text) > 2 * keys.LONGEST_PATH:
        raise PatternError(f"it is longer than the limit of {2 * keys.LONGEST_PATH}", "split it")
    if "{" not in text:
        return [text]
    import bracex

    try:
        return bracex.expand(text, keep_escapes=True, limit=MOST_CHOICES)
    except (bracex.ExpansionLimitException, RecursionError):
        cause = f"its braces nest too deep, or make more than the limit of {MOST_CHOICES} patterns"
        raise PatternError(cause, "use a wildcard, or several rules") from None


def _segment(text: str) -> Segment:
    if text == "**":
        return ANY_DEPTH
    characters = re.findall(r"\\.|[^\\]", text, re.DOTALL)
    if {"*", "?", "["}.isdisjoint(characters):
        name = "".join(character[-1] for character in characters)
        if name in (".", ".."):
            raise PatternError(f"no path is judged with {name} in it", "write the path without it")
        return name
    glob = Glob(text, _longest_literal(characters))
    if glob.is_impossible():
        raise PatternError(f"{text} can match no name", "put the range's lower end first")
    return glob


def _longest_literal(characters: list[str]) -> str:
    if "[" in characters:
        # Whatever lies from the first [ to the last ] may be part of a set.
        first = characters.index("[")
        closers = [n for n, character in enumerate(characters) if n > first and "]" in character]
        characters = [*characters[:first], "?", *characters[max(closers, default=first) + 1 :]]
    plain = "".join("/" if c in ("*", "?", "[") else c[-1] for c in characters)
    return max(plain.split("/"), key=len)


def fixed_prefix(segments: Sequence[Segment]) -> list[str]:
    names = []
    for segment in segments:
        if not isinstance(segment, str):
            break
        names.append(segment)
    return names
