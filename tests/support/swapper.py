"""A second process that exchanges two names as fast as it can."""

import subprocess
import sys
from contextlib import contextmanager

# It stops by itself when its stdin closes, so it cannot outlive the test.
_PROGRAM = """
import ctypes, os, select, sys
libc, here, exchange = ctypes.CDLL(None), -100, 2
one, other = map(os.fsencode, sys.argv[1:])
print(flush=True)
while not select.select([0], [], [], 0)[0]:
    for _ in range(int.from_bytes(os.urandom(1)) | 1):
        libc.renameat2(here, one, here, other, exchange)  # One may have been moved aside.
"""


@contextmanager
def swapping(one, other):
    command = [sys.executable, "-IS", "-c", _PROGRAM, one, other]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield
    assert process.returncode == 0
