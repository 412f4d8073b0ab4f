"""The checks of the project can themselves fail."""

import subprocess
import sys

from tests.mutation import guards, mutants
from tests.support.account import is_running
from tests.support.replica import CHECKOUT


def in_python(program, *words):
    command = [sys.executable, "-c", program, *map(str, words)]
    return subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)


def test_a_process_that_is_left_behind_fails_the_run_and_is_ended():
    program = "import sys, tests.support.leftovers as l; sys.exit(l.run(sys.argv[1:], grace=0.1))"
    assert in_python(program, "true").returncode == 0
    assert in_python(program, "sh", "-c", "exit 3").returncode == 3
    done = in_python(program, "sh", "-c", "setsid sleep 60 & echo $!")
    assert (done.returncode, is_running(int(done.stdout))) == (1, False)
    assert f"Left running: {int(done.stdout)} " in done.stderr


def test_each_kind_of_condition_is_taken_out():
    text = "def f(a, b):\n  if a:\n    return 1 if b else 2\n  return b or 3"
    answers = {}
    for mutant in mutants.of(text):
        exec(mutant.text, names := {})
        answers[mutant.lines[0], mutant.label] = [names["f"](a, b) for a in (1, 0) for b in (4, 0)]
    assert answers == {
        (2, "never: a"): [4, 3, 4, 3],
        (3, "never: b"): [2, 2, 4, 3],
        (3, "always: b"): [1, 1, 4, 3],
        (4, "never: b"): [1, 2, 3, 3],
    }


def test_only_a_tests_own_assertion_catches_a_mutant(tmp_path):
    bodies = {
        "def test(): pass": "SURVIVED",
        "import absent": "CRASHED",
        "def test(): 1 / 0": "CRASHED",
        "def test(): exec('assert False')": "CRASHED",
        "def test(): __import__('time').sleep(60)": "HUNG",
        "def test_a(): 1 / 0\ndef test_b(): assert False": "CAUGHT",
        "import pytest\ndef test():\n with pytest.raises(OSError): pass": "CAUGHT",
    }
    (tmp_path / "tests").mkdir()
    (tmp_path / "pytest.ini").touch()
    (tmp_path / "conftest.py").write_text(
        "def pytest_addoption(parser): parser.addoption('--no-shrinking', action='store_true')"
    )
    files = [tmp_path / f"tests/test_{number}.py" for number in range(len(bodies))]
    for file, body in zip(files, bodies, strict=True):
        file.write_text(body)
    program = """import os, sys; from tests.mutation import trial
os.chdir(sys.argv[1]); os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
print(*[trial.run([f], 2 if "sleep" in open(f).read() else 60).name for f in sys.argv[2:]])"""
    assert in_python(program, tmp_path, *files).stdout.split() == list(bodies.values())


def test_the_guards_that_are_removed_by_their_text_are_still_there():
    assert guards.ONE_BY_ONE
    for name, removals in guards.ONE_BY_ONE.items():
        for old, _, test in removals:
            path, _, function = test.partition("::")
            assert old in (CHECKOUT / name).read_text(), name
            assert f"def {function}" in (CHECKOUT / path).read_text(), test
