"""What every box has, on machines that differ from this one."""

import os
import sys
import sysconfig

import pytest

from mintask_shared.base import places
from mintask_shared.base.modes import Access
from mintaskd.box import fixtures
from mintaskd.box.mounts import File, Private, System
from tests.support.account import FOLDER, Link


@pytest.mark.parametrize("name", ["java-17-openjdk", "java", "java21-openjdk"])
def test_javas_settings_are_found_on_each_distribution_less_its_passwords(me, name):
    me.make({f"etc/{name}/conf/management/jmxremote.password": "", "etc/java.txt": ""})
    java = str(me.path(f"etc/{name}"))
    assert list(fixtures.java_settings(str(me.path("etc")))) == [
        System(java, java),
        Private(f"{java}/conf/management", access=Access.READ_ONLY),
    ]


def test_busyboxs_setsid_is_called_by_its_own_name(me, monkeypatch):
    me.make({"bin/busybox": "#!", "bin/setsid": Link("busybox")})
    assert os.path.basename(fixtures.launcher(takes_stdin=False, tty=None)[0]) == "mintask"
    monkeypatch.setattr(places, "SYSTEM_PATH", str(me.path("bin")))
    assert os.path.basename(fixtures.launcher(takes_stdin=False, tty=None)[0]) == "setsid"


def test_a_terminal_beside_pipes_is_opened_and_then_closed():
    script = fixtures.launcher(takes_stdin=False, tty="7")[-2]
    assert script.startswith(": <>/proc/self/fd/7;") and script.endswith("7<&-")


def test_a_group_with_no_name_takes_the_users(monkeypatch):
    monkeypatch.setattr(os, "getgid", lambda: 54_321)
    files = {e.path: e.content for e in fixtures.for_box("/home/u") if isinstance(e, File)}
    user = files["/etc/passwd"].partition(b":")[0]
    assert files["/etc/group"].startswith(user + b":x:54321:")


@pytest.mark.parametrize("is_full", [True, False])
def test_of_a_python_outside_the_system_only_its_own_files_are_lent(me, monkeypatch, is_full):
    library = me.path("prefix/lib/python3")
    me.make({"prefix/lib/python3": FOLDER})
    if is_full:
        me.make({"prefix/lib/python3/site-packages": FOLDER, "prefix/lib/libpython.so": ""})
    monkeypatch.setattr(sys, "base_prefix", str(me.path("prefix")))
    monkeypatch.setattr(sysconfig, "get_path", lambda _: str(library))
    monkeypatch.setattr(sysconfig, "get_config_var", lambda _: "libpython.so")
    lent = [e.path.partition("/python/")[2] for e in fixtures.guest.__wrapped__()[:-2]]
    more = ["lib/python3/site-packages", "lib/libpython.so"] if is_full else []
    assert lent == ["bin/python3", "lib/python3", *more]


def test_the_systems_own_python_is_not_lent(monkeypatch):
    monkeypatch.setattr(places, "is_system", lambda _: True)
    assert {type(entry) for entry in fixtures.guest.__wrapped__()} == {File}
