"""Speaks to a real daemon with no client in between."""

import os
import socket

import msgspec

from mintask_shared.base import places
from mintask_shared.protocol import wire

REPLIES = [wire.Remark, wire.Progress, wire.Outcome]


def connect(me, name=places.CONTROL_SOCKET):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(30)
    connection.connect(str(me.state / name))
    if name == places.CONTROL_SOCKET:
        wire.receive(connection, [wire.Hello])
    return connection


def grant(path, is_file=False, read_only=True, **more):
    return {"path": str(path), "is_file": is_file, "read_only": read_only, **more}


def verdict(*allow, drop=(), **more):
    return msgspec.json.encode({"allow": allow, "drop": drop, **more}).decode()


def run(me, judged, stdin=None, **fields):
    """Send a Run for `job`, and return its outcome with all that the box wrote."""
    fields = {"project": str(me.project), "home": str(me.home), **fields}
    fields.setdefault("action", wire.TaskAction("job"))
    fields.setdefault("caller", wire.Caller(bwrap=places.chosen_program("bwrap")))
    empty, closed = os.pipe()
    os.close(closed)
    reader, writer = os.pipe()
    with connect(me) as daemon, open(reader) as output:
        wire.send(daemon, wire.Run(verdict=judged, **fields), (stdin or empty, writer, writer))
        os.close(writer)
        os.close(empty)
        while not isinstance(said := wire.receive(daemon, REPLIES), wire.Outcome):
            pass
        return said, output.read()


def causes(outcome):
    return " | ".join(f"{p.subject}: {p.cause}; {p.fix}" for p in outcome.problems)
