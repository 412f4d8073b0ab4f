"""Carrying bytes between two sockets, without keeping any in the daemon's memory."""

import fcntl
import os
import socket
import struct
from contextlib import suppress

from mintaskd.network.loop import Steps, Until, before

# Pipes count against the user's own allowance, so a box has few, and lends them out.
MOST_PIPES = 8
_CHUNK = 512 * 1024
_SMALL = 16 * 1024
_CHUNKS_IN_A_TURN = 8
_SPLICE = os.SPLICE_F_MOVE | os.SPLICE_F_NONBLOCK
_PEEK, _DISCARD = int(socket.MSG_PEEK), int(socket.MSG_TRUNC)
_LINGER_NOT = struct.pack("ii", 1, 0)
_IDLE_SECONDS = 60

Pipe = tuple[int, int]


def tune(sock: socket.socket) -> None:
    """The box has already waited to fill its packets, and its own keep-alives stop with us."""
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _IDLE_SECONDS)


def reset(sock: socket.socket) -> None:
    """Close it so that its peer sees a failure, and cannot take a part for the whole."""
    with sock:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _LINGER_NOT)


def send_all(sock: socket.socket, data: bytes, deadline: float) -> Steps[None]:
    while data:
        try:
            data = data[sock.send(data) :]
        except BlockingIOError:
            yield before(deadline, "it accepts no data")


class Carrier:
    """What a box's flows share: some pipes, and one buffer."""

    def __init__(self) -> None:
        self.buffer = memoryview(bytearray(_SMALL))
        self.moved = 0
        self.box_has_ended = False
        self._free: list[Pipe] = []
        self._lent = 0

    def lend(self) -> Pipe | None:
        if not self._free:
            if self._lent >= MOST_PIPES:
                return None
            self._free.append(os.pipe())
            with suppress(PermissionError):  # Past the allowance, a pipe is only smaller.
                fcntl.fcntl(self._free[0][0], fcntl.F_SETPIPE_SZ, _CHUNK)
        self._lent += 1
        return self._free.pop()

    def take_back(self, pipe: Pipe, held: int) -> None:
        self._lent -= 1
        if held:  # Those bytes must not turn up in another connection.
            _close(pipe)
        else:
            self._free.append(pipe)

    def close(self) -> None:
        while self._free:
            _close(self._free.pop())


def _close(pipe: Pipe) -> None:
    for end in pipe:
        os.close(end)


class Flow:
    """One direction of a connection."""

    def __init__(self, source: socket.socket, sink: socket.socket, carrier: Carrier) -> None:
        self.source, self._sink, self._carrier = source, sink, carrier
        self.count = 0
        self.has_ended = False
        self.has_failed = False
        self._pipe: Pipe | None = None
        self._held = 0

    def pump(self) -> bool:
        """Move what can be moved now. True if it stopped only to let others have a turn."""
        try:
            for _ in range(_CHUNKS_IN_A_TURN):
                if self.has_ended:
                    return False
                if not self._pipe and self.count >= _SMALL:
                    self._pipe = self._carrier.lend()
                moved = self._splice(self._pipe) if self._pipe else self._copy()
                self.count += moved
                self._carrier.moved += moved
                if not moved:
                    self.has_ended = True
                    self._sink.shutdown(socket.SHUT_WR)
        except BlockingIOError:
            return False
        except OSError:
            self.has_ended = self.has_failed = True
            return False
        finally:
            if not self._held:
                self.close()
        return True

    def _splice(self, pipe: Pipe) -> int:
        if not self._held:
            self._held = os.splice(self.source.fileno(), pipe[1], _CHUNK, flags=_SPLICE)
        moved = self._held and os.splice(pipe[0], self._sink.fileno(), self._held, flags=_SPLICE)
        self._held -= moved
        return moved

    def _copy(self) -> int:
        """Bytes leave the source only once the sink has taken them, so none waits here."""
        buffer = self._carrier.buffer
        if moved := self.source.recv_into(buffer, 0, _PEEK):
            moved = self._sink.send(buffer[:moved])
            self.source.recv_into(buffer, moved, _DISCARD)
        return moved

    def close(self) -> None:
        if self._pipe:
            self._carrier.take_back(self._pipe, self._held)
            self._pipe, self._held = None, 0


def carry(from_box: Flow, to_box: Flow, carrier: Carrier) -> Steps[bool]:
    """Run both directions to their ends. False if the connection broke."""
    flows = (from_box, to_box)
    try:
        while True:
            if from_box.pump() | to_box.pump():
                yield Until.TURN
            elif from_box.has_failed or to_box.has_failed:
                return False
            elif from_box.has_ended and (to_box.has_ended or carrier.box_has_ended):
                return True
            elif any(flow.has_ended and _has_error(flow.source) for flow in flows):
                return False
            else:
                yield Until.NEWS
    finally:
        from_box.close()
        to_box.close()


def _has_error(sock: socket.socket) -> bool:
    """Nobody reads a socket that has ended, so only this shows that its peer has gone too."""
    return sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) != 0
