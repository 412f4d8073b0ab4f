"""`depends`, and the user's own tasks, on the host and in a session."""

import json

import pytest

from tests.support.account import FOLDER, MINTASK, Link

USERS = "~/.config/mintask/tasks.toml"


@pytest.fixture(params=["host", "session"])
def run(me, request):
    def run(*words, **how):
        if request.param == "host":
            return me.mintask("run", *words, **how)
        if not (me.state / "sessions/box").exists():
            me.session()
        return me.mintask("session", "run", "box", *words, **how)

    return run


def test_dependencies_run_once_in_order_with_shared_values_until_one_fails(me, run):
    me.tasks("""
        params.code = { type = "number", default = 0 }
        tasks.a = { echo = "a" }
        tasks.b = { bash = "echo b; touch /tmp/b; exit %{code}", depends = ["a"] }
        tasks.last = { bash = "test -e /tmp/b || echo last", depends = ["b", "a"] }
    """)
    assert run("last").stdout == "a\nb\nlast\n"
    assert run("last", "--code=3", code=3).stdout == "a\nb\n"
    log = json.loads(me.mintask("log", "--json").stdout)
    assert [record["task"] for record in log] == ["b", "a", "last", "b", "a"]


def test_a_users_task_has_what_no_project_can_ask_for(me, run):
    wants = 'bash = "echo $TOKEN"\nenv_vars.TOKEN = { inherit = true }'
    me.make({USERS: f'[tasks.agent]\n{wants}\ndepends = ["project:agent"]'})
    me.tasks(f'[tasks.agent]\nbash = "echo theirs $TOKEN"\n[tasks.greedy]\n{wants}')
    token = {"env": {"TOKEN": "secret"}}
    assert run("agent", **token).stdout == "theirs\nsecret\n"
    assert run("project:agent", **token).stdout == "theirs\n"
    assert "--project" in run("greedy", code=77, **token).stderr


def test_all_are_judged_before_any_starts(me):
    me.make({"~/data": FOLDER})
    last = {"exec": "true", "depends": ["first"], "patch": {"dir": {"~/data": "ro"}}}
    me.tasks(first={"exec": "touch ran"}, job=last)
    assert "~/data" in me.complaint(77)
    me.tasks(first={"exec": "touch ran", "depends": ["job"]}, job=last)
    assert "circle" in me.complaint(78)
    last = {"exec": "true", "depends": ["first", "second"]}
    for fault, said in (({"interactive": True}, "terminal"), ({"args": {"x": "string"}}, "--x")):
        me.tasks(first={"exec": "touch ran"}, second={"exec": "true", **fault}, job=last)
        assert said in me.complaint(2)
    assert not me.path("./ran").exists()


def test_each_is_judged_again_just_before_it_starts(me):
    me.make({"./data": FOLDER, "~/private/f": ""})
    me.policy(allow="~/work/proj/data", deny="~/private")
    last = {"exec": "ls data/", "depends": ["swap"], "patch": {"dir": {"~/work/proj/data": "ro"}}}
    me.tasks(swap={"bash": "rmdir data; ln -s ~/private data"}, job=last)
    assert "~/private" in me.complaint(77)


def test_a_signal_stops_the_chain_though_a_dependency_exits_0(me):
    first = {"bash": "trap 'exit 0' TERM; echo ready; sleep 100"}
    me.tasks(first=first, job={"exec": "echo ran", "depends": ["first"]})
    client = me.spawn("run", "job")
    client.stdout.readline()
    client.terminate()
    assert (client.stdout.read(), client.wait(20)) == ("", 143)


@pytest.mark.parametrize("redirection", ["", "</dev/null >/dev/null"])
def test_a_chain_keeps_no_descriptor_of_its_earlier_runs(me, redirection):
    chain = {f"step{number}": {"exec": "true"} for number in range(14)}
    me.tasks(job={"exec": "true", "depends": list(chain)}, **chain)
    me.mintask("daemon", "start")
    script = f'ulimit -n 20; "$0" run job {redirection}'
    screen = me.screen("-c", script, MINTASK, program="bash")
    assert screen.exit_code() == 0, screen.text


def test_a_dependency_leaves_the_input_that_it_did_not_read(me):
    me.tasks(first={"exec": "true"}, job={"bash": "echo ready; head -1", "depends": ["first"]})
    assert me.screen("run", "job").expect("ready").send("typed\n").exit_code() == 0
    me.make({"input": "from a file\n"})
    with me.path("input").open() as file:
        assert me.output(stdin=file) == "ready\nfrom a file\n"


def test_a_project_can_neither_depend_on_a_users_task_nor_stop_it(me):
    me.make({USERS: '[tasks.agent]\nexec = "echo mine"'})
    me.job(depends=["agent"])
    assert '"agent"' in me.complaint(78)
    me.tasks("[broken")
    assert me.mintask("run", "agent").stdout == "mine\n"
    me.make({USERS: "[broken"})
    assert "tasks.toml" in me.complaint(78)


def test_no_box_can_write_or_start_the_users_tasks(me):
    me.make({USERS: '[tasks.agent]\nexec = "echo mine"'})
    me.job()
    assert "no task" in me.complaint(2, "exec", "mintask", "run", "agent")
    me.path(USERS).rename(me.path("./mine.toml"))
    me.make({USERS: Link(me.path("./mine.toml"))})
    assert "your own tasks" in me.complaint(77, "exec", "true")
