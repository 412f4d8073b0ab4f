import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from mintask_shared.base.errors import Problem
from mintask_shared.base.report import render
from mintask_shared.base.text import shell_line

WORDS = st.text(st.sampled_from("a'\"\\$` *!\n\x1b\u202e\udcffé;"), max_size=6)


@settings(max_examples=30)
@given(st.lists(WORDS, min_size=1, max_size=8))
def test_a_printed_command_gives_bash_the_same_words(words):
    line = shell_line("printf", r"%s\0", *words)
    assert line.isprintable()
    done = subprocess.run(["bash", "-c", line], capture_output=True, errors="surrogateescape")
    assert done.stdout.split("\0")[:-1] == words


def test_no_field_of_a_problem_can_steer_a_terminal():
    nasty = "a\x1b[2J\r\n\x9b\u202e\udcff"
    text = render([Problem(nasty, nasty, nasty, (nasty,), nasty)])
    assert [line.isprintable() for line in text.splitlines()] == [True] * 5
