"""%{name} in a task's action. A found placeholder is kept as its name between two NULs.

No task text can hold a NUL, so a mark cannot be forged, and it survives splitting into words.
"""

import re
from collections.abc import Mapping, Sequence, Set

MARK = "\0"
_PLACEHOLDER = re.compile(r'%\{"%"\}\{|%\{ *+([\w-]++) *+\}')

Values = Mapping[str, Sequence[str]]


def mark(text: str, declared: Set[str]) -> str:
    def replace(match: re.Match[str]) -> str:
        if match[1] is None:
            return "%{"
        return MARK + match[1] + MARK if match[1] in declared else match[0]

    return _PLACEHOLDER.sub(replace, text)


def fill(template: str, values: Values) -> str:
    parts = template.split(MARK)
    parts[1::2] = [" ".join(values[name]) for name in parts[1::2]]
    return "".join(parts)


def fill_word(template: str, values: Values) -> Sequence[str]:
    """A word that is only a placeholder becomes one word for each of its values."""
    match template.split(MARK):
        case ["", name, ""]:
            return values[name]
    return [fill(template, values)]
