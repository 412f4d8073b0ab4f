"""Clients that share a daemon, and reach a session, whatever the others are doing."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.account import MINTASK, openssh


def test_clients_with_other_limits_share_the_daemon(me):
    me.job("nice; ulimit -n")
    usual, pid = me.output().split(), me.daemon_pid()
    limited = me.call("bash", "-c", 'ulimit -n 99; nice -n 1 "$0" run job', MINTASK).stdout
    assert limited.split() == [str(min(int(usual[0]) + 1, 19)), "99"]
    assert me.daemon_pid() == pid


def test_an_idle_daemon_that_cannot_give_a_clients_limits_is_replaced(me):
    me.job("ulimit -Hn")
    assert me.call("bash", "-c", 'ulimit -n 999; "$0" run job', MINTASK).stdout == "999\n"
    assert me.output() == me.call("bash", "-c", "ulimit -Hn").stdout


def test_stopping_the_daemon_fails_nobodys_run(me):
    me.job()
    with ThreadPoolExecutor() as pool:
        runs = pool.submit(lambda: [me.output() for _ in range(5)])
        while not runs.done():
            assert me.mintask("daemon", "stop", code=None).returncode in (0, 77)
    assert runs.result() == ["done\n"] * 5


def test_the_host_block_outranks_an_earlier_user_and_starts_the_daemon(me):
    me.make({"./f": ""})
    me.session()
    block = me.mintask("session", "ssh-config", "box").stdout
    me.make({"ssh.conf": f"Host *\n  User alice\n{block}"})
    me.mintask("daemon", "stop")
    assert me.call(openssh(), "-F", str(me.path("ssh.conf")), "mintask-box", "ls").stdout == "f\n"


def test_a_session_heeds_the_user_after_it_is_made(me):
    me.tasks("[session]\nvars.TOKEN = { inherit = true }")
    me.policy('[vars]\nallow = ["TOKEN"]')
    me.mintask("--no-network", "session", "create", "box", env={"TOKEN": "hunter2"})
    script = "echo $TOKEN; readlink /proc/self/ns/net"
    token, network = me.in_session(script).stdout.split()
    assert token == "hunter2"
    assert network not in me.call("readlink", "/proc/self/ns/net").stdout
    me.mintask("policy", "deny", "--var", "TOKEN")
    assert "hunter2" not in me.in_session(script).stdout
    assert json.loads((me.state / "sessions/box/state.json").read_text())["variables"] == {}


def test_a_signal_ends_a_session_run_that_nobody_reads(me):
    me.job("yes")
    me.session()
    client = me.spawn("session", "run", "box", "job")
    client.stdout.read(1)
    time.sleep(0.5)
    client.terminate()
    assert client.wait(10) == 143
