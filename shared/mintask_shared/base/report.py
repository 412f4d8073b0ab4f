"""Lays a Problem out as a compiler would."""

from collections.abc import Iterable

from mintask_shared.base.errors import Problem

_COLOURS = {"error": "1;31", "refused": "1;31", "undecided": "1;33", "warning": "33", "note": "36"}
_MARGIN = " " * 9


def paint(text: str, style: str, colour: bool) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if colour else text


def fold(text: str, width: int | None, first: str = "", later: str = "") -> str:
    """Wrap prose for a terminal. Paths stay whole, so that they can be copied."""
    if width is None:
        return first + text
    import textwrap

    return textwrap.fill(
        text,
        width,
        initial_indent=first,
        subsequent_indent=later,
        break_long_words=False,
        break_on_hyphens=False,
    )


def render(problems: Iterable[Problem], width: int | None = None, colour: bool = False) -> str:
    return "\n".join("\n".join(_lines(problem, width, colour)) + "\n" for problem in problems)


def _lines(problem: Problem, width: int | None, colour: bool) -> Iterable[str]:
    def labelled(label: str, text: str, style: str) -> str:
        return paint(label, style, colour) + fold(text, width, label, _MARGIN)[len(label) :]

    yield labelled(f"mintask: {problem.level}: ", problem.subject, _COLOURS[problem.level])
    for label, text in (("at", problem.where), ("cause", problem.cause), ("next", problem.fix)):
        if text:
            yield labelled(f"{label:>7}: ", text, "1;34")
    for line in problem.to_copy:
        yield f"{_MARGIN}  {paint(line, '1', colour)}"
