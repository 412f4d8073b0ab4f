"""Questions, on a real pseudo-terminal."""

import pytest

from tests.support.account import FOLDER, MINTASK, Link

CUE = "[y/p/a/s/i/d/N]: "


@pytest.fixture(autouse=True)
def one_undecided_folder(me):
    me.make({"~/real/f": "", "~/data": Link("real")})
    me.job("test -e ~/data/f && echo mounted || echo absent", dirs={"~/data": "ro"})


@pytest.mark.parametrize(
    ("keys", "code", "now", "later", "elsewhere"),
    [
        ("y\n", 0, "mounted", "undecided", "undecided"),
        ("p\n", 0, "mounted", "allowed", "undecided"),
        ("what\nA\n", 0, "mounted", "allowed", "allowed"),
        ("s\n", 0, "absent", "undecided", "undecided"),
        ("i\n", 0, "absent", "ignored", "ignored"),
        ("d\n", 77, "refused", "refused", "refused"),
        ("n\n", 77, "refused", "undecided", "undecided"),
        ("\n", 77, "refused", "undecided", "undecided"),
        ("\x04", 77, "refused", "undecided", "undecided"),
        ("\x03", 130, "", "undecided", "undecided"),
    ],
)
def test_each_answer_now_later_and_in_another_project(me, keys, code, now, later, elsewhere):
    screen = me.screen("run", "job").expect(CUE).send(keys)
    assert screen.exit_code() == code
    assert now in screen.text.partition(CUE)[2]
    me.make({"~/other/minimal.toml": me.path("./minimal.toml").read_text()})
    for folder, outcome in ((me.project, later), (me.path("~/other"), elsewhere)):
        assert f"  {outcome}  " in me.mintask("check", cwd=folder, code=None).stdout


def test_the_question_shows_project_task_kind_mode_and_every_form_in_80_columns(me):
    screen = me.screen("run", "job").expect(CUE)
    for part in (str(me.project), '"job"', "folder", "read-only", "me/data", "me/real"):
        assert part in screen.text
    assert max(map(len, screen.text.splitlines())) < 80


def test_the_log_tells_an_answer_from_a_rule(me):
    me.screen("run", "job").expect(CUE).send("y\n").exit_code()
    assert "your answer at the prompt" in me.mintask("log", "--json").stdout


def test_what_was_typed_ahead_is_no_answer(me):
    screen = me.screen("-c", 'read _; exec "$0" run job', MINTASK, program="sh").send("go\na\n")
    assert screen.expect(CUE).send("\n").exit_code() == 77
    assert not me.policy_path.exists()


def test_hard_refusals_and_no_input_mean_no_question(me):
    assert me.screen("run", "job", "--no-input").expect("--no-input was given").exit_code() == 77
    me.job(dirs={"~/data": "ro", "/proc": "ro"})
    screen = me.screen("run", "job")
    assert screen.exit_code() == 77
    assert CUE not in screen.text


def test_earlier_answers_are_saved_though_the_run_is_then_aborted(me):
    me.job(dirs={"~/data": "ro"}, env_vars={"TOKEN": {"inherit": True}})
    assert me.screen("run", "job").expect(CUE).send("a\n").expect(CUE).send("\n").exit_code() == 77
    assert "~/real" in me.policy_path.read_text()
    assert "TOKEN" not in me.policy_path.read_text()


def test_an_answer_settles_the_rules_only_and_the_path_is_judged_again(me):
    me.policy(deny="*.pem")
    screen = me.screen("run", "job").expect(CUE)
    me.make({"~/real/late.pem": ""})
    assert screen.send("y\n").expect("late.pem").exit_code() == 77


def test_an_answer_does_not_follow_a_link_that_moved_meanwhile(me):
    screen = me.screen("run", "job").expect(CUE)
    me.path("~/data").unlink()
    me.make({"~/private": FOLDER, "~/data": Link("private")})
    assert screen.send("y\n").expect("~/private").exit_code() == 77


def test_a_policy_that_cannot_be_written_gives_the_snippet_and_the_task_still_runs(me):
    me.policy("# read-only")
    me.policy_path.chmod(0o444)
    screen = me.screen("run", "job").expect(CUE).send("a\n")
    assert (
        screen.expect("could not be written")
        .expect("allow_read_only")
        .expect("mounted")
        .exit_code()
        == 0
    )


def test_sessions_ask_too(me):
    me.tasks(me.path("./minimal.toml").read_text() + "[session.vars]\nT = {inherit = true}")
    create = me.screen("session", "create", "box", env={"T": "1"})
    assert create.expect("variable").expect(CUE).send("y\n").exit_code() == 0
    assert (
        me.screen("session", "run", "box", "job")
        .expect(CUE)
        .send("s\n")
        .expect("absent")
        .exit_code()
        == 0
    )


def test_colour_is_for_a_terminal_without_no_color(me):
    def is_coloured(no_color):
        screen = me.screen("run", "job", "--no-input", env={"NO_COLOR": no_color})
        screen.exit_code()
        return "\x1b[" in screen.text

    assert [is_coloured(""), is_coloured("1"), "\x1b" in me.complaint(77)] == [True, False, False]


def test_one_answer_neither_repeats_nor_undoes_another(me):
    me.job("ls ~", dirs={"~/real": "ro", "~/data": "ro"})
    screen = me.screen("run", "job").expect("(1 of 2)").send("y\n").expect("(2 of 2)").send("s\n")
    assert screen.expect("real  work").exit_code() == 0
    assert me.screen("run", "job").expect("(1 of 2)").send("s\n").exit_code() == 0


def test_a_host_and_a_port_are_asked_about_with_the_answers_that_can_hold(me):
    me.job(network={"hosts": ["api.test"], "publish": [3000]})
    screen = me.screen("run", "--network", "filtered", "job").expect("[y/p/a/s/i/N]: ").send("p\n")
    assert screen.expect("[y/p/a/N]: ").send("s\n").expect("Type one").send("\n").exit_code() == 77
    assert '"api.test"' in me.policy_path.read_text()


def test_what_two_tasks_of_one_run_ask_for_is_one_question(me):
    wants = {"bash": "ls ~/data", "patch": {"dir": {"~/data": "ro"}}}
    me.tasks(first=wants, job={**wants, "depends": ["first"]})
    screen = me.screen("run", "job").expect(CUE).send("y\n")
    assert screen.exit_code() == 0
    assert screen.text.count(CUE) == 1


def test_a_session_keeps_a_variable_that_was_approved_once_until_a_rule_is_against_it(me):
    me.tasks("[session.vars]\nONCE = { inherit = true }\nRULED = { inherit = true }")
    screen = me.screen("session", "create", "box", env={"ONCE": "a", "RULED": "b"})
    assert screen.expect(CUE).send("y\n").expect(CUE).send("p\n").exit_code() == 0
    me.mintask("policy", "remove", "--project", "--var", "RULED")
    assert me.in_session("echo $ONCE $RULED").stdout == "a\n"
    me.mintask("policy", "ignore", "--var", "ONCE")
    assert me.in_session("echo $ONCE $RULED").stdout == "\n"
    assert b"ONCE" not in (me.state / "sessions/box/state.json").read_bytes()
