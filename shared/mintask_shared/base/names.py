"""Names that become folders in the store: sessions, run ids and state keys."""

import re

from mintask_shared.base.errors import USAGE, Failure

NAME_RULE = "1 to 64 letters, digits, _ or -"
_NAME = r"[A-Za-z0-9_-]{1,64}"


def is_name(text: str) -> bool:
    return re.fullmatch(_NAME, text) is not None


def checked(name: str) -> str:
    if not is_name(name):
        cause = "names and ids become folder names"
        raise Failure.of(USAGE, f'"{name}" is not a valid name', cause, f"use {NAME_RULE}")
    return name
