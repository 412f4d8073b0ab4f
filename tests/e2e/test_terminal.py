"""Interactive tasks, on the host and in a session."""

import os
import signal
import termios

import pytest

from tests.support.account import MINTASK, Link, wait_until


@pytest.fixture(params=["host", "session"])
def start(me, request):
    def start(*script, **settings):
        me.job(*script, interactive=True, **settings)
        if request.param == "host":
            return me.screen("run", "job")
        me.session()
        return me.screen("session", "run", "box", "job")

    return start


def test_a_shell_has_job_control_ctrl_c_ctrl_z_and_resizes(start):
    screen = start(exec="bash --norc", env_vars={"PS1": "prompt>"}).expect("prompt>")
    screen.send("sh -c 'echo a$((1+1)); exec sleep 100'\n").expect("a2")
    screen.send("\x1a").expect("Stopped").expect("prompt>")
    screen.send("\x1akill %1; sh -c 'echo b$((1+1)); exec sleep 100'\n").expect("b2")
    screen.send("\x03").expect("prompt>").send("echo status $?\n").expect("status 130")
    termios.tcsetwinsize(screen.master, (40, 132))
    screen.send("until [ \"$(stty size)\" = '40 132' ]; do sleep 0.05; done; exit 5\n")
    assert screen.exit_code() == 5
    assert screen.is_restored


def test_ctrl_c_goes_to_the_task_and_not_to_bubblewrap(start):
    screen = start("trap 'echo caught' INT; sh -c 'echo ready; exec sleep 100'; echo survived")
    assert screen.expect("ready").send("\x03").expect("caught").expect("survived").exit_code() == 0


def test_a_full_screen_program_gets_each_key_at_once(start):
    screen = start("stty raw -echo; echo ready; head -c 3 | od -An -tx1")
    assert screen.expect("ready").send("\x03\x1a\r").expect("03 1a 0d").exit_code() == 0
    assert screen.is_restored


def test_the_box_never_has_the_users_own_terminal(start):
    screen = start("stat -L -c 'device %t:%T.' /dev/stdin /dev/stdout /dev/stderr")
    assert screen.exit_code() == 0
    ours = os.fstat(screen.slave).st_rdev
    assert screen.text.count("device") == 3
    assert f"device {os.major(ours):x}:{os.minor(ours):x}." not in screen.text


@pytest.mark.parametrize("ending", ["signal", "daemon"])
def test_the_terminal_is_restored_however_the_run_ends(me, start, ending):
    screen = start("echo ready; sleep 100").expect("ready")
    wait_until(lambda: not screen.is_restored)
    if ending == "signal":
        screen.process.send_signal(signal.SIGTERM)
    else:
        me.kill_daemon()
    assert screen.exit_code() == (143 if ending == "signal" else 125)
    assert screen.is_restored


@pytest.mark.parametrize("lane", ["run", "session run box"])
def test_a_redirected_stderr_stays_apart_from_the_terminal(me, lane):
    me.job("test -t 1 && echo out; echo err >&2")
    me.session()
    screen = me.screen("-c", f'"$0" {lane} job 2>../log', MINTASK, program="sh")
    assert (screen.exit_code(), screen.text) == (0, "out\n")
    assert me.path("~/work/log").read_text() == "err\n"


@pytest.mark.parametrize("lane", ["run", "session run box"])
@pytest.mark.parametrize("pipeline", ["", "| cat"])
def test_ctrl_z_suspends_a_plain_task_to_the_users_own_shell(me, lane, pipeline):
    me.job(
        "echo ready; until [ -e go ]; do sleep 0.02; done; touch seen; read line; echo got $line"
    )
    screen = me.screen("--norc", program="bash", env={"PS1": "host>"}).expect("host>")
    workspace = me.project if lane == "run" else me.session() / "workspace"
    screen.send(f"cd {workspace}; {MINTASK} {lane} job {pipeline}\n").expect("ready")
    screen.send("\x1a").expect("Stopped").expect("host>")
    screen.send("sleep 0.5; touch go; sleep 0.5; test -e seen; echo frozen $?\n").expect("frozen 1")
    screen.send("fg\n")
    wait_until((workspace / "seen").exists)
    screen.send("text\n").expect("got text").expect("host>")


def test_a_run_in_the_background_leaves_the_terminal_alone(me):
    me.job("sleep 0.3; echo finished")
    screen = me.screen("--norc", program="bash", env={"PS1": "host>"}).expect("host>")
    screen.send(f"{MINTASK} run job & wait $!; echo status $?\n").expect("finished").expect(
        "status 0"
    )


def test_an_interactive_task_needs_a_terminal(me):
    me.job(interactive=True)
    assert "needs a terminal" in me.complaint(2)


def test_shell_opens_the_tasks_box_through_the_same_gate(me):
    me.make({"~/data/f": "patched\n"})
    me.job("exit 1", dirs={"~/data": "ro"}, args={"required": "string"}, env_vars={"A": "set"})
    me.complaint(77, "shell", "job")
    me.policy(allow="~/data")
    script = "cat ~/data/f 2>/dev/null; echo ${A-unset}"
    assert me.mintask("shell", "job", input=script).stdout == "patched\nset\n"
    assert me.mintask("shell", input=script).stdout == "unset\n"
    assert me.screen("shell").expect("[box] proj").send("exit 4\n").exit_code() == 4
    me.session()
    assert (
        me.screen("session", "attach", "box").expect("[box] proj").send("exit 6\n").exit_code() == 6
    )


def test_a_program_that_stops_itself_does_not_freeze_the_run(start):
    assert start("kill -STOP $$; echo awake").expect("awake").exit_code() == 0


def test_a_pager_keeps_its_keys(me):
    me.job("echo started; until [ -e paged ]; do sleep 0.02; done")
    pager = "read line; exec </dev/tty; stty -icanon; echo ready; sleep 0.5; head -c 3; touch paged"
    screen = me.screen("-c", f'"$0" run job | {{ {pager}; }}', MINTASK, program="bash")
    assert screen.expect("ready").send("abc").expect("abcabc").exit_code() == 0


def test_runs_that_share_a_terminal_leave_it_as_it_was(me):
    me.tasks(
        first={"bash": "touch 1; until [ -e 2 ]; do sleep 0.02; done"},
        second={"bash": "touch 2; until [ -e 3 ]; do sleep 0.02; done"},
    )
    script = '("$0" run first; touch 3) <&0 & until [ -e 1 ]; do sleep 0.02; done; "$0" run second'
    screen = me.screen("-c", script, MINTASK, program="bash")
    assert (screen.exit_code(), screen.is_restored) == (0, True)


def test_a_long_walk_shows_progress_and_can_be_interrupted(me):
    me.make({"~/many/0": "", **{f"~/{number}": Link("many") for number in range(1000)}})
    for number in range(1, 10_000):
        os.link(f"{me.home}/many/0", f"{me.home}/many/{number}")
    me.policy(allow="~/*", deny="*.pem")
    me.job(dirs={f"~/{number}": "ro" for number in range(1000)})
    assert me.screen("run", "job").expect("entries of").send("\x03").exit_code() == 130


@pytest.mark.parametrize("command", ["run job", "run job >/dev/null", "session run box job"])
def test_ctrl_c_stops_the_users_loop_too(me, command):
    me.job("echo ready >&2; exec sleep 100")
    me.session()
    screen = me.screen("--norc", program="bash", env={"PS1": "host>"}).expect("host>")
    screen.send(f"for n in 1 2; do {MINTASK} {command}; done\n").expect("ready").send("\x03")
    screen.expect("host>").send("echo status $?\n").expect("status 130")


def test_with_no_shell_to_tell_ctrl_c_is_plain_130(start):
    assert start("echo ready; exec sleep 100").expect("ready").send("\x03").exit_code() == 130


@pytest.mark.parametrize("command", ["run job | cat", "session run box job </dev/null | cat"])
def test_a_prompt_reaches_the_terminal_while_stdio_is_piped(me, command):
    me.job('exec 3<>/dev/tty; stty -echo <&3; echo word? >&3; read word <&3; echo "got ${#word}"')
    if "session" in command:
        me.session()
    screen = me.screen("-c", f'"$0" {command}', MINTASK, program="bash")
    assert screen.expect("word?").send("plumx\x7f\n").expect("got 4").exit_code() == 0
    assert "plum" not in screen.text
    assert screen.is_restored


def test_keys_are_left_alone_while_the_box_does_not_have_dev_tty_open(me):
    me.job("echo ready >/dev/tty; until [ -e typed ]; do sleep 0.02; done")
    script = '"$0" run job </dev/null; read line; echo "left $line"'
    screen = me.screen("-c", script, MINTASK, program="bash").expect("ready")
    wait_until(lambda: screen.is_restored)
    screen.send("ahead\n").expect("ahead")
    me.make({"./typed": ""})
    assert screen.expect("left ahead").exit_code() == 0
