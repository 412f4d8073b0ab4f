"""Doing a moment's work inside one of a box's namespaces, with the rights of its owner."""

import errno
import fcntl
import os
import socket
import sys
import warnings
from collections.abc import Callable, Sequence

from mintaskd.core import kernel

MOST_DESCRIPTORS = 250  # The kernel passes 253 in one message.
_NS_GET_USERNS = 0xB701

# The child takes no lock that another thread could hold.
warnings.filterwarnings("ignore", ".*multi-threaded, use of fork", DeprecationWarning)


def inside(namespace: int, work: Callable[[], Sequence[int]]) -> list[int]:
    """Call `work` in the namespace, and return the descriptors that it returns.

    A process with threads cannot join a user namespace, so a child does, and then exits.
    `work` must take no lock and import nothing. An OSError that it raises is raised here.
    """
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours:
        with theirs:
            if (child := os.fork()) == 0:
                _serve(namespace, work, theirs)
        # Wait first: another thread's child may hold `theirs`, so its closing proves nothing.
        os.waitpid(child, 0)
        try:
            flags = socket.MSG_DONTWAIT | socket.MSG_CMSG_CLOEXEC
            said, extras, _, _ = ours.recvmsg(8192, socket.CMSG_SPACE(4 * MOST_DESCRIPTORS), flags)
        except BlockingIOError:
            said = b""
    if not said:
        raise OSError(errno.ECHILD, "the helper that works inside the box ended early")
    number, reason, path = said.decode(errors="surrogateescape").split("\0")
    if int(number):
        raise OSError(int(number), reason, path or None)
    return [fd for _, _, data in extras for fd in memoryview(data).cast("i")]


def _serve(namespace: int, work: Callable[[], Sequence[int]], parent: socket.socket) -> None:
    try:
        kernel.call("setns", fcntl.ioctl(namespace, _NS_GET_USERNS), 0)
        kernel.call("setns", namespace, 0)
        fds = work()
        packed = b"".join(fd.to_bytes(4, sys.byteorder) for fd in fds)
        parent.sendmsg([b"0\0\0"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, packed)] if fds else [])
    except OSError as error:
        said = f"{error.errno or errno.EIO}\0{error.strerror}\0{error.filename or ''}"
        parent.send(os.fsencode(said)[:8192])
    finally:
        os._exit(0)
