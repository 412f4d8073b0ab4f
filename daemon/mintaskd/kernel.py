"""The few system calls that Python has no name for."""

import ctypes
import os
import struct

SCOPES_SINCE_ABI = 6

_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_NO_NEW_PRIVS = 38
_LANDLOCK_CREATE_RULESET = 444
_LANDLOCK_RESTRICT_SELF = 446
_ASK_FOR_VERSION = 1
_SCOPE_ABSTRACT_UNIX_SOCKET = 1

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: int | bytes) -> int:
    widened = [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
    result: int = getattr(_libc, function)(*widened)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function}: {os.strerror(number)}")
    return result


def adopt_orphans() -> None:
    """A box's init outlives bubblewrap by a moment, and a container may have nobody to reap it."""
    _call("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def landlock_abi() -> int:
    try:
        return _call("syscall", _LANDLOCK_CREATE_RULESET, 0, 0, _ASK_FOR_VERSION)
    except OSError:
        return 0


def cut_off_abstract_sockets() -> None:
    """Keep this thread, and what it starts, from abstract sockets made by anyone else.

    They belong to the network namespace, so sharing the network would share X11 and D-Bus.
    This cannot be undone: call it only on a thread that ends with its box.
    """
    if landlock_abi() < SCOPES_SINCE_ABI:
        return
    scope = struct.pack("QQQ", 0, 0, _SCOPE_ABSTRACT_UNIX_SOCKET)
    ruleset = _call("syscall", _LANDLOCK_CREATE_RULESET, scope, len(scope), 0)
    try:
        _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _call("syscall", _LANDLOCK_RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)
