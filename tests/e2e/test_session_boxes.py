"""A session's boxes: nothing that one leaves stops the next, and every way in gets the same."""

from tests.support.account import bwrap, wait_until


def test_a_session_that_is_destroyed_as_a_run_starts_stays_gone(me):
    asked, go = me.path("asked"), me.path("go")
    wait = f"touch {asked}; until [ -e {go} ]; do sleep 0.01; done"
    me.make({"slow": f'#!/bin/sh\n[ "$1" = --help ] && {{ {wait}; }}\nexec {bwrap()} "$@"'})
    me.job(state_key="key", keep_home=True)
    session = me.session()
    environ = me.environ | {"MINTASK_BWRAP": str(me.path("slow"))}
    run = me.spawn("session", "run", "box", "job", env=environ)
    wait_until(asked.exists)
    destroy = me.spawn("session", "destroy", "box", "--force")
    wait_until(lambda: not session.exists())
    go.touch()
    assert (destroy.wait(30), run.wait(30)) == (0, 137)
    assert list(session.parent.iterdir()) == []


def test_nothing_left_in_a_sessions_home_stops_a_later_box(me):
    me.make({"~/tools/bin/tool": "found\n"})
    me.job("touch ~/.cache/job/made", dirs={"~/.cache/job": "rw"})
    me.policy(allow=["~/.cache/**"])
    home = me.session() / "home"
    me.in_session("mkdir -p ~/real/job; ln -s real ~/.cache; chmod 0 ~/real/job ~/real ~/work")
    me.mintask("session", "run", "box", "job")
    me.in_session("mv ~/work ~/old; ln -s /proc ~/work; echo mine >~/tools")
    me.policy('box.read_only = ["~/tools/bin"]')
    assert me.in_session("cat ~/tools/bin/tool ~/tools.aside-*").stdout == "found\nmine\n"
    assert (home / ".cache").is_symlink()
    assert not (home / "tools").exists(), "a mount point stayed"


def test_plain_ssh_gives_a_box_its_own_limits_and_a_task_the_home_that_it_asks_for(me):
    me.tasks(kept={"bash": "ls ~/mark", "keep_home": True}, fresh={"bash": "! ls ~/mark"})
    me.session()
    ssh = (*me.plain_ssh(), "mintask-box")
    limited = ("sh", "-c", 'ulimit -Sn 300; umask 077; exec nice -n 19 "$@"', "sh")
    done = me.call(*limited, *ssh, "touch ~/mark; ulimit -n; umask; nice")
    assert done.stdout.split() == ["300", "0077", "19"]
    me.call(*ssh, "mintask://run kept")
    me.call(*ssh, "mintask://run fresh")


def test_a_refusal_in_a_session_never_points_at_the_real_checkout(me):
    offers = {
        "exec npm run build": "session exec box -- npm run build",
        "exec --env A=b -- ls -l": "session exec box -- ls -l",
        "shell job": "session attach box",
        "task run --ro /srv job --n 1": "session run box job --n 1",
        "--no-network -C / run job": "--no-network session run box job",
        "session run other job": "session run other job",
        "policy allow run": "policy allow run",
    }
    me.session()
    script = "".join(f"mintask {words} 2>&1 | tail -n 1;" for words in offers)
    offered = [line.strip() for line in me.in_session(script).stdout.splitlines()]
    assert offered == [f"mintask {words}" for words in offers.values()]


def test_a_workspace_that_a_box_shut_is_not_said_to_have_a_changed_task_file(me):
    me.job()
    me.mintask("session", "create", "shut")
    assert me.mintask("session", "exec", "shut", "--", "chmod", "0", ".").stderr == ""
