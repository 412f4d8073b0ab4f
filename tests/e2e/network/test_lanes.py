"""Which network a box gets, on each lane."""

import pytest

from tests.support.internet import ELSEWHERE, PROXY, SITE, reaching

BOTH = reaching("http://site.test", "http://elsewhere.test")
ALL, ONE, OTHER, NONE = f"{SITE}\n{ELSEWHERE}\n", f"{SITE}\nno\n", f"no\n{ELSEWHERE}\n", "no\nno\n"
NAMING = {"hosts": ["site.test"]}


@pytest.mark.parametrize(
    ("policy", "wanted", "options", "reached"),
    [
        (None, True, (), ALL),
        (None, NAMING, (), ONE),
        (None, True, ("--host", "site.test"), ONE),
        (None, NAMING, ("--host", "elsewhere.test"), ALL),
        (None, False, ("--network", "open"), NONE),
        ({"allow": ["elsewhere.test"]}, True, (), OTHER),
        ({"allow": ["*"]}, NAMING, (), ONE),
        ({"ignore": ["site.test"]}, NAMING, (), NONE),
        ({}, True, ("--network", "open"), ALL),
        ({"allow": ["*"]}, NAMING, ("--no-network",), NONE),
        ({"mode": "none", "allow": ["*"]}, NAMING, (), NONE),
    ],
)
def test_the_mode_and_the_task_decide_what_is_reached(me, policy, wanted, options, reached):
    if policy is not None:
        me.network(**policy)
    me.job(BOTH, network=wanted)
    assert me.mintask("run", *options, "job").stdout == reached


def test_exec_is_filtered_and_shell_is_open_where_the_policy_is_silent(me):
    assert (me.boxed(BOTH).stdout, me.mintask("shell", input=BOTH).stdout) == (NONE, ALL)
    me.network(mode="open")
    assert me.boxed(BOTH).stdout == ALL


@pytest.fixture
def session(me):
    me.network(allow=["site.test", "proxied.test"])
    me.tasks(job={"bash": BOTH}, named={"bash": BOTH, "network": NAMING})
    me.session()
    yield
    me.mintask("session", "destroy", "box", "--force")


def test_a_session_is_filtered_and_tells_its_blocks_on_every_lane(me, session):
    ssh = (*me.plain_ssh(), "mintask-box")
    for done in (
        me.mintask("session", "run", "box", "job"),
        me.mintask("session", "run", "box", "named"),
        me.in_session(BOTH),
        me.call(*ssh, BOTH),
        me.call(*ssh, "mintask://run job"),
    ):
        assert (done.stdout, done.stderr.count("elsewhere.test:80")) == (ONE, 1), done.args
        assert "mintask policy allow --project --host elsewhere.test" in done.stderr
    proxied = me.in_session(reaching("https://proxied.test"), env={"https_proxy": PROXY})
    assert proxied.stdout == "the proxy\n"


def test_plain_ssh_keeps_the_network_of_the_last_sync(me, session):
    ssh = (*me.plain_ssh(), "mintask-box", BOTH)
    me.network(allow=["elsewhere.test"])
    assert (me.call(*ssh).stdout, me.in_session(BOTH).stdout) == (ONE, OTHER)
    me.mintask("session", "sync", "box")
    assert me.call(*ssh).stdout == OTHER


def test_a_sessions_copy_of_a_task_cannot_widen_its_network(me, session):
    me.in_session('sed -i \'s/"site.test"/"elsewhere.test"/\' minimal.toml')
    assert "elsewhere.test" in me.complaint(77, "session", "run", "box", "named")
    plain = me.call(*me.plain_ssh(), "mintask-box", "mintask://run named", code=77)
    assert "elsewhere.test" in plain.stderr
    me.in_session(
        "cat >minimal.toml", input=f"tasks.named.bash = '''{reaching('http://proxied.test')}'''"
    )
    me.mintask("session", "run", "box", "named")
    assert me.last_hosts()["proxied.test:80"]["outcome"] == "blocked"


def test_a_task_run_inside_a_box_gains_nothing_and_cannot_be_narrowed(me):
    wide = {"hosts": ["site.test", "elsewhere.test"]}
    me.tasks(wide={"bash": BOTH, "network": wide}, narrow={"bash": BOTH, "network": NAMING})
    assert me.boxed("mintask run wide", "--host", "site.test").stdout == ONE
    assert me.boxed("mintask run narrow", "--host", "*", code=77).stdout == ""
    assert me.boxed("mintask run --host elsewhere.test wide", code=None).returncode in (2, 77)
