"""Sessions, through the real OpenSSH."""

import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from mintask_shared.protocol import verdict, wire
from tests.support import direct
from tests.support.account import FOLDER, MINTASK, Link, processes_naming, snippet_in, wait_until

RUN = ("session", "run", "box", "job")


def test_a_session_is_a_faithful_copy_with_a_home_of_its_own(me):
    me.job()
    me.make(
        {
            "./bin/tool": "#!/bin/sh\n",
            "./out": Link(me.path("secret")),
            "secret/f": "",
            "./empty": FOLDER,
        }
    )
    os.mkfifo(me.path("./pipe"))
    os.utime(me.path("./bin/tool"), (1000, 1000))
    me.path("./bin").chmod(0o555)
    me.session()
    me.in_session("echo kept > ~/note; touch made")
    me.mintask("daemon", "stop")
    script = "cat ~/note; stat -c '%a %Y' bin/tool; find . -mindepth 1 -printf '%y%P\n' | sort; pwd"
    assert me.in_session(script).stdout.split() == [
        *("kept", "755", "1000", "dbin", "dempty", "fbin/tool", "fmade", "fminimal.toml", "lout"),
        str(me.project),
    ]
    assert not me.path("./made").exists()
    assert not me.path("~/note").exists()


def test_a_task_gets_a_fresh_home_with_only_its_patches_from_the_sessions(me):
    me.make({"~/.tool": Link("elsewhere"), "~/elsewhere/f": "host"})
    me.job("cat ~/.tool/f; ls -A ~; touch ~/.tool/new", dirs={"~/.tool": "rw"})
    home = me.session() / "home"
    me.in_session("mkdir ~/real; echo session > ~/real/f; ln -s ~/real ~/.tool; touch ~/private")
    said = me.complaint(77, *RUN)
    assert "allow --as-written ~/.tool" in said
    me.policy(snippet_in(said))
    assert me.mintask(*RUN).stdout == "session\n.tool\nwork\n"
    assert (home / "real/new").exists()
    me.in_session("ln -sfn /etc ~/.tool")
    assert ".tool -> /etc leads out" in me.complaint(77, *RUN)


def test_a_workspace_that_has_fallen_behind_points_at_sync(me):
    me.policy(allow="~/cache")
    me.job(dirs={"~/cache": "ro"})
    me.session()
    me.job(dirs={"~/cache": "rw"})
    assert "mintask session sync box" in me.complaint(77, *RUN)
    me.mintask("session", "sync", "box")
    assert me.mintask(*RUN).stdout == "done\n"


def test_a_task_that_the_host_lacks_gets_an_empty_verdict(me):
    me.policy(allow="/**")
    me.tasks(job={"bash": "echo plain"}, asks={"exec": "true", "patch": {"dir": {"/usr": "ro"}}})
    me.session()
    me.path("./minimal.toml").unlink()
    assert me.mintask(*RUN).stdout == "plain\n"
    assert "does not name it" in me.complaint(77, "session", "run", "box", "asks")
    me.tasks("[broken")
    assert "minimal.toml" in me.complaint(78, *RUN)


def test_sync_keeps_the_sessions_work_and_writes_through_no_link(me):
    me.make({"./dir/file": "one", "./file": "one", "./gone": "", "victim/file": "untouched"})
    me.session()
    me.in_session(
        f"rm -r dir file; ln -s {me.base}/victim dir; ln -s {me.base}/victim/file file; touch own"
    )
    me.make({"./dir/file": "host", "./file": "host"})
    me.path("./gone").unlink()
    assert me.complaint(1, "session", "sync", "box").split()[-2:] == ["dir/file", "file"]
    assert me.in_session("ls").stdout.split() == ["dir", "file", "gone", "own"]
    me.mintask("session", "sync", "box", "--force")
    assert me.in_session("cat dir/file file own; ls gone", code=2).stdout == "hosthost"
    assert me.path("victim/file").read_text() == "untouched"


def test_work_leaves_a_session_from_anywhere(me):
    me.make({"./src/code": "one\n"})
    me.commit_project()
    me.session()
    me.in_session("echo two > src/code; git commit -qam second; touch junk")
    anywhere = {"cwd": me.base}
    me.mintask("changes", "discard", "junk", "--session", "box", **anywhere)
    assert "+two" in me.mintask("changes", "--session", "box", "diff", "src", **anywhere).stdout
    me.mintask("changes", "apply", "--session", "box", **anywhere)
    assert me.git("log", "--format=%s") + me.git("status", "-s") == "second\nstart\n"
    assert "no session" in me.complaint(2, "changes", "--session", "other")


def test_sync_copies_in_only_the_patches_that_the_home_lacks(me):
    me.policy('[patches]\nallow = "~/**"\n[box]\nhide = ".env"')
    me.make({"~/one": "one ", "~/dots/two": "two", "~/dots/.env": "secret"})
    me.tasks('session.patches = [{source = "~/one", dest = "one"}]')
    me.session()
    me.in_session("printf 'mine ' > ~/one")
    me.tasks(
        'session.patches = [{source = "~/one", dest = "one"}, {source = "~/dots", dest = "a/b"}]'
    )
    me.mintask("session", "sync", "box")
    assert me.in_session("cat ~/one ~/a/b/two ~/a/b/.env").stdout == "mine two"


def test_plain_ssh_and_git_fetch_work_and_start_the_daemon(me):
    me.job()
    me.commit_project()
    me.session()
    ssh = me.plain_ssh()
    me.mintask("daemon", "stop")
    me.call(*ssh, "mintask-box", "git commit -q --allow-empty -m inside")
    me.git("fetch", "-q", "mintask-box:.", "main:fetched", env={"GIT_SSH_COMMAND": " ".join(ssh)})
    assert me.git("log", "-1", "--format=%s", "fetched") == "inside\n"


def test_plain_ssh_is_held_to_the_verdict_that_it_sends(me):
    me.make({"data/f": "approved"})
    me.job(f"cat {me.base}/data/f", dirs={me.path("data"): "ro"})
    me.session()
    ssh = [*me.plain_ssh(), "-oSendEnv=MIN*", "mintask-box"]
    right = direct.verdict(direct.grant(me.path("data")))
    padded = right.ljust(verdict.SIZE_LIMIT)
    assert me.call(*ssh, "mintask://run job", env={verdict.VARIABLE: padded}).stdout == "approved"
    for env in (
        {},
        {verdict.VARIABLE: padded + " "},
        {verdict.VARIABLE: "\udcff"},
        {verdict.VARIABLE: right, wire.VARIABLES_VARIABLE: "[]"},
        {verdict.VARIABLE: right, wire.TICKET_VARIABLE: "guess"},
    ):
        assert me.call(*ssh, "mintask://run job", env=env, code=77).stdout == ""
    me.call(*ssh, "mintask://run", code=2)
    me.call(*ssh[:3], "-l", "mintask-other", "mintask-box", "true", code=2)


def test_nothing_is_forwarded_and_nothing_listens_on_tcp(me):
    me.job()
    me.session()
    ssh = [*me.plain_ssh(), "-oClearAllForwardings=no", "-oExitOnForwardFailure=yes"]
    with socket.create_server(("127.0.0.1", 0)) as server:
        target = f"127.0.0.1:{server.getsockname()[1]}"
        me.call(*ssh, "-W", target, "mintask-box", code=255)
        me.call(*ssh, "-R", f"127.0.0.1:0:{target}", "mintask-box", "true", code=255)
        me.call(*ssh, "-R", f"{me.base}/socket:{target}", "mintask-box", "true", code=255)
    me.call(*ssh, "-s", "mintask-box", "sftp", code=255)
    tcp = [word for table in Path("/proc/net").glob("tcp*") for word in table.read_text().split()]
    held = [os.readlink(fd) for fd in Path(f"/proc/{me.daemon_pid()}/fd").iterdir() if fd.exists()]
    assert {target[8:-1] in tcp for target in held if target.startswith("socket:")} == {False}


def test_the_users_ssh_configuration_is_not_read(me):
    me.make({"wrapper": f'#!/bin/sh\necho "$@" > {me.base}/arguments; exit 255'})
    me.job()
    me.session()
    assert "connection to the session was lost" in me.complaint(
        125, *RUN, env={"MINTASK_SSH": str(me.path("wrapper"))}
    )
    assert me.path("arguments").read_text().startswith("-F /dev/null ")


def test_streams_arrive_whole_and_apart_with_the_exit_status(me):
    me.job("tee /dev/stderr | tr a b; exit 255")
    me.session()
    data = os.urandom(8 << 20)
    done = me.mintask(*RUN, input=data, code=255, errors=None)
    assert done.stdout == data.replace(b"a", b"b")
    assert done.stderr == data


def test_words_stay_words_over_ssh(me):
    me.job('printf "<%s>" "%{v}" "$@"', args={"v": "string"})
    me.session()
    assert "mintask session run box job --v" in me.complaint(2, *RUN)
    odd = "a 'b' $(c) %h\n"
    assert me.mintask(*RUN, "--v", odd, "--", "", "--").stdout == f"<{odd}><><-->"
    assert (
        me.mintask("session", "exec", "box", "--", "printf", "<%s>", odd, "--").stdout
        == f"<{odd}><-->"
    )


def test_a_slow_reader_holds_the_task_back_and_a_closed_one_ends_it(me):
    me.job("head -c 200M /dev/zero; touch finished; yes")
    workspace = me.session() / "workspace"
    client = me.spawn(*RUN, text=False)
    client.stdout.read(1)
    with pytest.raises(subprocess.TimeoutExpired):
        client.wait(1.5)
    assert not (workspace / "finished").exists()
    client.stdout.close()
    assert client.wait(20) == 141
    assert client.stderr.read() == b""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_whole_job_reaches_the_task(me, number):
    me.job("trap 'echo cleaned; exit 9' INT TERM; sh -c 'echo ready; exec sleep 100'")
    me.session()
    client = me.spawn(*RUN, start_new_session=True)
    client.stdout.readline()
    os.killpg(client.pid, number)
    assert (client.stdout.read(), client.wait(20)) == ("cleaned\n", 9)


def test_seeds_and_variables_pass_the_gate_at_create(me):
    me.make(
        {
            "./conf/a": "from project ",
            "~/dots/d/f": "from home ",
            "~/dots/d/out": Link("/etc/passwd"),
        }
    )
    me.tasks(
        """
        tasks.job.bash = "echo $FIXED $TOKEN"
        [session]
        patches = [{source = "./conf/a", dest = ".config/a"}, {source = "~/dots/d", dest = "~/d"}]
        vars = { FIXED = "fixed", TOKEN = { inherit = true } }
        """
    )
    me.policy(snippet_in(me.complaint(77, "session", "create", "box")))
    assert json.loads(me.mintask("session", "list", "--json").stdout) == []
    me.mintask("session", "create", "box", env={"TOKEN": "t0ken"})
    script = "cat ~/.config/a ~/d/f; readlink ~/d/out; mintask run job"
    assert me.in_session(script).stdout == "from project from home /etc/passwd\nfixed t0ken\n"
    assert "t0ken" not in me.mintask("session", "list", "--json").stdout


def test_a_failed_create_leaves_nothing(me):
    me.make({"./a": ""})
    me.policy(allow="~/**")
    me.tasks('session.patches = [{source = "a", dest = "x"}, {source = "a", dest = "x/y"}]')
    assert "was not created" in me.complaint(125, "session", "create", "box")
    assert os.listdir(me.state / "sessions") == []


def test_an_unreadable_file_fails_the_copy_by_name(me, unprivileged):
    me.job()
    me.make({"./a/shut": ""})
    me.path("./a/shut").chmod(0)
    assert f"{me.project}/a/shut: Permission denied" in me.complaint(
        125, "session", "create", "box"
    )


def test_a_long_copy_shows_progress_holds_up_no_run_and_can_be_interrupted(me):
    me.job()
    me.make_project_slow_to_copy()
    screen = me.screen("session", "create", "box").expect("entries")
    assert me.output() == "done\n"
    assert screen.send("\x03").exit_code() in (130, -signal.SIGINT)
    wait_until(lambda: os.listdir(me.state / "sessions") == [])


def test_destroy_asks_first_and_ends_the_sessions_boxes(me):
    me.job(f"echo ready; sleep 100; : {me.base}")
    folder = me.session()
    assert "already a session" in me.complaint(2, "session", "create", "box")
    client = me.spawn(*RUN)
    client.stdout.readline()
    assert "--force" in me.complaint(77, "session", "destroy", "box")
    assert me.screen("session", "destroy", "box").expect("[y/N]").send("\n").exit_code() == 77
    assert folder.exists()
    assert me.screen("session", "destroy", "box").expect("[y/N]").send("y\n").exit_code() == 0
    assert client.wait(20) == 137
    assert processes_naming(f": {me.base}") == []
    assert os.listdir(folder.parent) == []
    assert "no session" in me.complaint(2, *RUN)


def test_a_state_folder_may_have_any_length_and_any_name(me):
    me.state = me.base / ("long\t100% 'odd' " * 12) / "mintask"
    me.environ["XDG_STATE_HOME"] = str(me.state.parent)
    me.job()
    me.session()
    assert (
        me.mintask(*RUN).stdout == me.call(*me.plain_ssh(), "mintask-box", "mintask run job").stdout
    )
    assert me.output() == "done\n"


@pytest.mark.parametrize("redirection", ["2>&1", "2>&1 >/dev/null"])
def test_a_closed_stderr_ends_the_task_too(me, redirection):
    me.job("yes >&2")
    me.session()
    script = f'"$0" session run box job {redirection} | head -1; echo ${{PIPESTATUS[0]}}'
    assert me.call("bash", "-c", script, MINTASK).stdout == "y\n141\n"


@pytest.mark.parametrize("lane", [("run", "job"), RUN])
def test_one_destination_keeps_the_order_and_a_full_one_is_an_error(me, lane):
    me.job("for n in {1..200}; do echo $n; echo $n >&2; done")
    me.session()
    with me.path("log").open("w") as log:
        me.mintask(*lane, stdout=log, stderr=subprocess.STDOUT)
    assert me.path("log").read_text().split() == [str(n) for n in range(1, 201) for _ in "12"]
    with open("/dev/full", "w") as full:
        assert "could not be written" in me.mintask(*lane, stdout=full, code=125).stderr


def test_a_sparse_file_stays_sparse(me):
    me.job()
    with me.path("./sparse").open("wb") as file:
        file.seek(1 << 30)
        file.write(b"middle")
        file.truncate(2 << 30)
    with (me.session() / "workspace/sparse").open("rb") as copy:
        copy.seek((1 << 30) - 1)
        assert copy.read(8) == b"\0middle\0"
        assert (os.fstat(copy.fileno()).st_size, os.fstat(copy.fileno()).st_blocks < 9999) == (
            2 << 30,
            True,
        )


def test_a_session_stays_usable_whatever_its_modes(me):
    me.policy(allow="~/**")
    me.job("ls ~; touch ~/x 2>/dev/null || echo read-only", dirs={"~/": "ro"})
    me.session()
    assert me.mintask(*RUN).stdout == "work\nread-only\n"
    me.in_session("chmod 0 . ~")
    me.mintask("session", "sync", "box")
    assert me.in_session("ls").stdout == "minimal.toml\n"


def test_a_missing_home_patch_says_whose_home_it_is(me):
    me.make({"~/.gitconfig": ""})
    me.policy(allow="~/**")
    me.job(files={"~/.gitconfig": "ro"})
    me.session()
    assert "the session's own home" in me.complaint(77, *RUN)
