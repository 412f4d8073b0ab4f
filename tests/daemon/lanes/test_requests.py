"""A real daemon, given requests that no honest client would send."""

import os
import socket

import pytest

from mintask_shared.base import places
from mintask_shared.protocol import wire
from tests.support import direct
from tests.support.account import MINTASK, Link, is_running, wait_until
from tests.support.direct import causes, grant, verdict


@pytest.fixture(autouse=True)
def daemon(me):
    me.make({"~/data/file": "approved", "~/secret/file": "secret"})
    me.job("cat ~/data/file", dirs={"~/data": "ro"})
    me.mintask("daemon", "start")
    yield
    me.job()
    assert direct.run(me, verdict())[1] == "done\n"


def test_an_honest_request_runs(me):
    outcome, output = direct.run(me, verdict(grant("~/data")))
    assert (outcome.code, outcome.problems, output) == (0, (), "approved")


def test_the_daemon_fails_closed_on_any_verdict_but_the_right_one(me):
    right = verdict(grant("~/data"))
    wrong = [None, "", "[]", verdict(), right + " " * 65_536, right.replace("true", "false")]
    for judged in [*wrong, right.replace("false", "true"), right.replace("data", "secret")]:
        outcome, output = direct.run(me, judged)
        assert (outcome.code, output) == (77, "")


def test_a_link_swapped_in_after_the_verdict_is_refused(me):
    me.path("~/data").rename(me.path("~/aside"))
    me.make({"~/data": Link("secret")})
    outcome, output = direct.run(me, verdict(grant("~/data")))
    assert (outcome.code, output) == (77, "")


@pytest.mark.parametrize(
    "fields",
    [{"project": "relative"}, {"project": "/a/../b"}, {"home": "/"}, {"project": "/absent"}],
)
def test_a_request_with_odd_places_is_refused(me, fields):
    assert direct.run(me, verdict(grant("~/data")), **fields)[0].code == 77


def test_a_nul_in_a_sent_value_or_word_is_refused(me):
    me.job(env_vars={"A": {"inherit": True}})
    smuggled = wire.Variables({"A": b"x\0--bind\0/\0/host"})
    assert "NUL" in causes(direct.run(me, verdict(), variables=smuggled)[0])
    me.job()
    assert "NUL" in causes(
        direct.run(me, verdict(), action=wire.TaskAction("job", (b"--", b"\0")))[0]
    )


def test_a_file_is_not_accepted_as_stdio(me):
    with me.path("~/secret/file").open() as file:
        outcome, _ = direct.run(me, verdict(grant("~/data")), stdin=file.fileno())
    assert "must be pipes" in causes(outcome)


def test_a_run_without_descriptors_is_refused(me):
    where = {"project": str(me.project), "home": str(me.home)}
    with direct.connect(me) as connection:
        wire.send(connection, wire.Run(**where, action=wire.TaskAction("job"), verdict=verdict()))
        assert "three descriptors" in causes(wire.receive(connection, [wire.Outcome]))


def framed(body):
    return len(body).to_bytes(4) + body


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"\0\0",
        b"\xff" * 8,
        framed(b'{"type": "Stop", "force": true}')[:-3],
        framed(b"\xff\xfe"),
        framed(b"[" * 100_000),
        framed(b'{"type": "Hello"}'),
        framed(b'{"type": "Stop", "force": true, "lane": "host"}'),
    ],
    ids=["nothing", "half a length", "huge", "half", "bytes", "deep", "a reply", "extra field"],
)
def test_garbage_half_a_request_or_nothing_is_refused(me, data):
    with direct.connect(me) as connection:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        assert wire.receive(connection, [wire.Outcome]).code == 77


def test_a_silent_or_babbling_caller_holds_nobody_up(me):
    with direct.connect(me), direct.connect(me, places.SSH_SOCKET) as ssh:
        ssh.sendall(b"SSH-2.0-x\r\n" + b"\xff" * 5000)
        assert direct.run(me, verdict(grant("~/data")))[1] == "approved"


def test_a_session_name_is_checked_by_the_daemon_too(me):
    for message in (
        wire.DestroySession("../../../../data"),
        wire.SyncSession(name="..", verdict=""),
    ):
        with direct.connect(me) as connection:
            wire.send(connection, message)
            assert wire.receive(connection, [wire.Outcome]).code == 2
    assert me.path("~/data/file").exists()


def test_descriptors_that_come_with_any_request_are_closed(me):
    reader, writer = os.pipe()
    with direct.connect(me) as connection, open(reader) as pipe:
        wire.send(connection, wire.DestroySession("none"), [writer] * 9)
        os.close(writer)
        wire.receive(connection, [wire.Outcome])
        assert pipe.read() == ""


def test_an_idle_daemon_leaves(me):
    me.mintask("daemon", "stop")
    me.call(os.path.join(os.path.dirname(MINTASK), "mintaskd"), "--idle", "2")
    pid = me.daemon_pid()
    wait_until(lambda: not is_running(pid))
    me.mintask("daemon", "start")


def test_a_layout_that_is_refused_creates_nothing(me):
    me.make({"./link": Link("/proc")})
    key = f"{me.project}/link"
    me.job(dirs={"~/new": "rw", key: "ro"})
    judged = verdict(grant("~/new", read_only=False), grant(key, resolved=f"{me.home}/data"))
    assert "nothing can be mounted" in causes(direct.run(me, judged)[0])
    assert not me.path("~/new").exists()
