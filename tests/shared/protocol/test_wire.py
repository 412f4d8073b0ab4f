import os
import socket
import threading

import pytest

from mintask_shared.protocol import wire


@pytest.fixture
def pair():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.settimeout(20)  # Which also makes a long message go in parts.
        yield ours, theirs


def test_a_long_message_arrives_whole_with_its_descriptors(pair):
    message, fds = wire.Outcome(1, output="x" * (1 << 20)), []
    with open(os.devnull) as file:
        sender = threading.Thread(target=wire.send, args=(pair[0], message, [file.fileno()]))
        sender.start()
        pair[1].settimeout(20)
        assert wire.receive(pair[1], [wire.Hello, wire.Outcome], fds) == message
        sender.join()
    with open(*fds) as arrived:
        assert os.path.samestat(os.fstat(arrived.fileno()), os.stat(os.devnull))


def test_descriptors_that_were_not_asked_for_are_never_opened(pair):
    before = os.listdir("/proc/self/fd")
    wire.send(pair[0], wire.Outcome(0), [0])
    assert wire.receive(pair[1], [wire.Outcome]) == wire.Outcome(0)
    assert os.listdir("/proc/self/fd") == before


def framed(body):
    return len(body).to_bytes(4) + body


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (b"\0\0", "closed"),
        ((wire.SIZE_LIMIT + 1).to_bytes(4), "8 MiB"),
        (framed(b"\xff"), "not a valid message"),
        (framed(b'{"type": "Outcome"}'), "not a valid message"),
        (framed(b'{"type": "Stop"}'), "Stop is not a message that belongs here"),
    ],
)
def test_what_is_not_an_expected_message_is_refused(pair, data, named):
    pair[0].sendall(data)
    pair[0].close()
    with pytest.raises(wire.ProtocolError, match=named):
        wire.receive(pair[1], [wire.Outcome])


def test_a_message_past_the_limit_is_not_sent(pair):
    with pytest.raises(wire.ProtocolError, match="8 MiB"):
        wire.send(pair[0], wire.Outcome(0, output="x" * wire.SIZE_LIMIT))
