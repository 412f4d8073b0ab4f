"""Runs tests against one mutant, and tells a failed assertion from any other end."""

import os
import resource
import signal
import sys
from enum import IntEnum

import hypothesis.strategies  # noqa: F401  Imported once here, and not by every fork.
import pytest

_MOST_MEMORY = 4 << 30


class Result(IntEnum):
    SURVIVED = 10  # Each outranks those above it.
    CRASHED = 11
    HUNG = 12
    CAUGHT = 13


def run(tests, seconds):
    if pid := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        return Result(code) if code in list(Result) else Result.CRASHED
    judge = _Judge(seconds)
    try:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
        if pytest.main(["--failed-first", "--tb=no", "--no-shrinking", *tests], plugins=[judge]):
            judge.note(Result.CRASHED)
    finally:
        os._exit(judge.result)


class _Judge:
    def __init__(self, seconds):
        self.result = Result.SURVIVED
        self._seconds = seconds
        signal.signal(signal.SIGALRM, self._interrupt)
        signal.alarm(seconds)

    def note(self, result):
        self.result = max(self.result, result)

    def _interrupt(self, *_):
        self.note(Result.HUNG)
        signal.alarm(self._seconds)  # Tidying up may hang too.
        raise KeyboardInterrupt

    def pytest_runtest_setup(self):
        signal.alarm(self._seconds)

    def pytest_runtest_makereport(self, item, call):
        if call.when == "call" and call.excinfo and _is_assertion(call.excinfo.value, item):
            self.note(Result.CAUGHT)
            item.session.shouldstop = "caught"


def _is_assertion(error, item):
    """A test's own, and not one in the code under test."""
    if isinstance(error, BaseExceptionGroup):
        return any(_is_assertion(each, item) for each in error.exceptions)
    if isinstance(error, AssertionError):
        place = str(pytest.ExceptionInfo.from_exception(error).traceback[-1].path)
        return place.startswith(f"{item.config.rootpath}/tests/") or "/_pytest/" in place
    return isinstance(error, pytest.fail.Exception)
