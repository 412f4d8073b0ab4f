"""The host's side of a connection: from an allowed name to a socket at a checked address."""

import errno
import os
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from mintask_shared.base import hosts
from mintaskd.network import proxy, relay
from mintaskd.network.loop import Loop, Steps, before
from mintaskd.network.permits import Block, Permits
from mintaskd.network.resolver import Resolver

CONNECT_SECONDS = 30

_LOOPBACK = ("127.0.0.1", "::1")
_HEAD_START_SECONDS = 0.25
_LOOKUP_BESIDE_A_PROXY_SECONDS = 1

NewSocket = Callable[[str], socket.socket]  # One that suits this address.


def _on_the_host(address: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    return socket.socket(family, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)


class Dialer:
    def __init__(self, loop: Loop, permits: Permits, proxies: Mapping[str, bytes]) -> None:
        self._loop = loop
        self._permits = permits
        self._proxies = proxy.Proxies(proxies)
        self._resolver = Resolver(loop)

    def dial(self, host: str, port: int) -> Steps[socket.socket | Block]:
        """Raises OSError if the host, though allowed, cannot be reached."""
        if host == hosts.LOCALHOST:
            return (yield from self.loopback(port, _on_the_host))
        deadline = time.monotonic() + CONNECT_SECONDS
        if via := self._proxies.choose(host, port):
            return (yield from self._through(via, host, port, deadline))
        found = yield from self._addresses(host, deadline)
        blocks = {each: self._permits.against_address(host, port, each) for each in found}
        if checked := [address for address, block in blocks.items() if block is None]:
            return (yield from self._connect(checked, port, deadline))
        return next(filter(None, blocks.values()))

    def loopback(self, port: int, new: NewSocket) -> Steps[socket.socket]:
        """A port of the host's loopback or of the box's, according to whose sockets are made."""
        return self._connect(_LOOPBACK, port, time.monotonic() + CONNECT_SECONDS, new)

    def _addresses(self, host: str, deadline: float) -> Steps[list[str]]:
        if hosts.is_address(host):
            return [host]
        return (yield from self._resolver.addresses(host, deadline))

    def _through(
        self, via: proxy.Proxy, host: str, port: int, deadline: float
    ) -> Steps[socket.socket | Block]:
        # The proxy picks the address, and may be the only one who knows the name. Where this
        # machine knows it too, any address that we would refuse is reason enough.
        with suppress(OSError):
            soon = time.monotonic() + _LOOKUP_BESIDE_A_PROXY_SECONDS
            for address in (yield from self._addresses(host, soon)):
                if block := self._permits.against_address(host, port, address):
                    return block
        try:
            found = yield from self._addresses(via.host, deadline)
            sock = yield from self._connect(found, via.port, deadline)
            try:
                yield from proxy.tunnel(sock, via, host, port, deadline)
            except BaseException:
                sock.close()
                raise
        except OSError as error:
            reason = f"the proxy {via.host}:{via.port}: {error.strerror or error}"
            raise OSError(error.errno, reason) from None
        return sock

    def _connect(
        self, addresses: Sequence[str], port: int, deadline: float, new: NewSocket = _on_the_host
    ) -> Steps[socket.socket]:
        """The first to answer. Each has a head start, so a dead route costs only that."""
        untried = list(reversed(addresses))
        trying: dict[socket.socket, str] = {}
        failures: list[OSError] = []
        next_start = 0.0
        try:
            while trying or untried:
                if untried and (not trying or time.monotonic() >= next_start):
                    address, next_start = untried.pop(), time.monotonic() + _HEAD_START_SECONDS
                    try:
                        trying[sock := new(address)] = address
                        relay.tune(sock)
                        sock.connect_ex((address, port))
                        self._loop.watch(sock)
                    except OSError as error:
                        failures.append(error)
                for sock, address in list(trying.items()):
                    try:
                        if _is_connected(sock, address, port):
                            del trying[sock]
                            return sock
                    except OSError as error:
                        failures.append(error)
                        del trying[sock]
                        sock.close()
                if trying:
                    yield before(deadline, "it does not answer")
            raise failures[0]
        finally:
            for sock in trying:
                sock.close()

    def close(self) -> None:
        self._resolver.close()


def _is_connected(sock: socket.socket, address: str, port: int) -> bool:
    """Asking to connect again tells how the first attempt stands."""
    code = sock.connect_ex((address, port))
    if code not in (0, errno.EISCONN, errno.EINPROGRESS, errno.EALREADY):
        raise OSError(code, os.strerror(code))
    return code in (0, errno.EISCONN)
