"""The daemon's life, and the log that it keeps."""

import json
import os
import sys
from pathlib import Path

from tests.support.account import MINTASK, Link, is_running, wait_until


def test_status_and_stop_start_nothing(me):
    assert "not running" in me.mintask("daemon", "status").stdout
    me.mintask("daemon", "stop")
    assert not me.state.exists()


def test_the_daemon_starts_in_the_root_with_a_fixed_environment_and_no_asyncssh(me):
    me.job()
    me.output(env={"SECRET": "x"})
    process = Path(f"/proc/{me.daemon_pid()}")
    assert os.readlink(process / "cwd") == "/"
    assert "SECRET" not in (process / "environ").read_text()
    assert me.state.stat().st_mode & 0o777 == 0o700
    assert "cryptography" not in (process / "maps").read_text()
    me.session()
    me.in_session("true")
    assert "cryptography" in (process / "maps").read_text()


def test_a_busy_daemon_stops_only_by_force(me):
    me.job("echo ready; sleep 100")
    client = me.spawn("run", "job")
    client.stdout.readline()
    pid = me.daemon_pid()
    assert "--force" in me.complaint(77, "daemon", "stop")
    me.mintask("daemon", "stop", "--force")
    assert not (me.state / "control.sock").exists()
    assert client.wait(20) == 137
    assert "daemon was stopped" in client.stderr.read()
    wait_until(lambda: not is_running(pid))


def test_a_daemon_of_another_version_is_replaced_only_when_idle(me):
    as_old = (
        "import mintask_shared as s; s.__version__ = '0.0'; from {}.__main__ import main; main()"
    )
    me.call(sys.executable, "-Pc", as_old.format("mintaskd"))
    old = me.daemon_pid()
    me.job("echo ready; cat")
    busy = me.spawn("-Pc", as_old.format("mintask"), "run", "job", program=sys.executable, stdin=-1)
    busy.stdout.readline()
    assert "version 0.0 is busy" in me.complaint(125)
    busy.communicate()
    assert me.output() == "ready\n"
    assert me.daemon_pid() != old


def test_the_log_says_who_asked_which_rule_decided_what_was_mounted_and_how_it_ended(me):
    me.make({"~/real/f": "", "~/data": Link("real")})
    me.job("exit 3", dirs={"~/data": "ro"})
    me.complaint(77)
    me.policy(allow="~/{data,real}")
    me.complaint(3)
    ran, refused = json.loads(me.mintask("log", "--json").stdout)
    assert (refused["status"], refused["decisions"][0]["outcome"]) == ("refused", "undecided")
    story = me.mintask("log", ran["id"]).stdout
    for part in (
        ran["user"],
        "on the host",
        'allow "~/{data,real}"',
        f"(from {me.home}/real)",
        "exit 3",
    ):
        assert part in story
    assert (
        'bash = "exit 3"' in json.loads(me.mintask("log", ran["id"], "--json").stdout)["task_toml"]
    )


def test_a_changed_snapshot_or_damaged_record_is_named_and_left(me):
    me.job()
    me.output()
    me.output()
    first, second = sorted((me.state / "runs").iterdir())
    (first / "task.toml").write_text((first / "task.toml").read_text().replace("done", "DONE"))
    assert "task.toml" in me.complaint(78, "log", first.name)
    (first / "state.json").write_text("{")
    listing = me.mintask("log", code=78)
    assert second.name in listing.stdout
    assert f"{first.name}/state.json" in listing.stderr
    me.complaint(2, "log", "../runs")


def test_a_run_that_cannot_be_recorded_still_runs(me):
    me.job()
    me.make({"elsewhere/.keep": "", "~/.local/state/mintask/runs": Link(me.path("elsewhere"))})
    done = me.mintask("run", "job")
    assert (done.stdout, "was not recorded" in done.stderr) == ("done\n", True)
    assert os.listdir(me.path("elsewhere")) == [".keep"]


def test_one_clients_limits_do_not_stick_to_later_runs(me):
    me.job("ulimit -f; nice")
    usual = me.output()
    limited = me.call("bash", "-c", 'ulimit -f 9999; nice "$0" run job', MINTASK).stdout
    assert limited.startswith("9999")
    assert me.output() == usual != limited


def test_a_box_has_its_own_clients_processors(me):
    me.job("nproc")
    usual = os.sched_getaffinity(0)
    assert me.output(preexec_fn=lambda: os.sched_setaffinity(0, {min(usual)})) == "1\n"
    assert me.output() == f"{len(usual)}\n"


def test_a_link_in_place_of_a_socket_is_named_and_left(me):
    me.job()
    for name in ("control.sock", "ssh.sock", "daemon.lock"):
        me.make({f"~/.local/state/mintask/{name}": Link("/absent")})
        assert name in me.complaint(78)
        (me.state / name).unlink()
        (me.state / "daemon.lock").unlink(missing_ok=True)
