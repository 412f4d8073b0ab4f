"""Pairs a run that arrives over SSH with the `mintask` that started its `ssh`.

OpenSSH sends no signals, and would outlive a client that was killed. So the client keeps a
connection to the daemon, and `ssh` carries a ticket that names it.
"""

import os
import select
import socket

from mintask_shared.protocol import wire


class Tickets:
    def __init__(self) -> None:
        self._waiting: dict[str, tuple[wire.Attend, socket.socket]] = {}

    def hold(self, request: wire.Attend, client: socket.socket) -> None:
        """Issue a ticket, which is good for one run and until the client hangs up."""
        ticket = os.urandom(16).hex()
        self._waiting[ticket] = (request, client.dup())
        try:
            wire.send(client, wire.Ticket(ticket))
            poller = select.poll()
            poller.register(client, select.POLLRDHUP)
            poller.poll()
        finally:
            if unused := self.redeem(ticket):
                unused[1].close()

    def redeem(self, ticket: str) -> tuple[wire.Attend, socket.socket] | None:
        return self._waiting.pop(ticket, None)
