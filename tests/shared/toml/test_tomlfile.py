"""A file that was pasted from a page, or saved oddly, is told what to change."""

import pytest

from mintask_shared.base.errors import Failure
from mintask_shared.toml.tomlfile import Document


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ("a = 1\rb = 2\r", "carriage return"),
        ("# a comment\rb = 2\r", "carriage return"),
        ("```toml\na = 1\n```\n", "```"),
        ("b = 1\r\na\u00a0= 1", "no-break space"),
        ("a = \u201cb\u201d", "left double quotation mark"),
        ('a = "grep \\d"', "backslash"),
        ('a = "C:\\Users"', "backslash"),
        ("a =", "correct that line"),
    ],
)
def test_the_next_step_names_what_is_hard_to_see(text, cure):
    with pytest.raises(Failure) as caught:
        Document("file", text.encode())
    assert cure in caught.value.problems[0].fix
