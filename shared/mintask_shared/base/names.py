"""Names that become folders in the store: sessions, run ids and state keys."""

from mintask_shared.base.errors import USAGE, Failure
from mintask_shared.base.text import is_bare

NAME_RULE = "1 to 64 letters, digits, _ or -"


def is_name(text: str) -> bool:
    return len(text) <= 64 and is_bare(text)


def checked(name: str) -> str:
    if not is_name(name):
        cause = "names and ids become folder names"
        raise Failure.of(USAGE, f'"{name}" is not a valid name', cause, f"use {NAME_RULE}")
    return name
