import itertools
import os
from contextlib import ExitStack

import pytest

from mintask_shared.base.errors import Failure
from mintask_shared.base.modes import Access, Kind
from mintaskd.box import bubblewrap, machine, plan
from mintaskd.box.mounts import Bind, Folder, Layers, Origin, Private, Symlink, System
from mintaskd.box.plan import Plan, lay_out
from mintaskd.enforce.sources import Opener
from tests.support.account import FOLDER, Link

FIXTURES = [System("/usr", "/usr"), Symlink("/bin", "usr/bin"), Private("/tmp"), Private("/home/u")]


@pytest.fixture
def bind(me):
    def make(path, source, origin=Origin.PATCH, access=Access.READ_WRITE, **more):
        me.make({source: FOLDER})
        opened = opener.open(opener.root, "/", me.path(source).parts[1:], Kind.FOLDER)
        return Bind(path, opened, access, origin, **more)

    with ExitStack() as stack:
        opener = Opener(stack)
        yield make


def places(entries):
    return [(e.path, os.path.basename(e.source.shown)) for e in entries if isinstance(e, Bind)]


def test_parents_come_first_and_the_later_bind_of_a_path_wins(bind):
    binds = [bind("/a/b", "inner"), bind("/a-b", "old"), bind("/a", "outer"), bind("/a-b", "new")]
    assert places(lay_out(FIXTURES, binds)) == [("/a", "outer"), ("/a/b", "inner"), ("/a-b", "new")]


def test_of_two_binds_for_one_place_the_table_says_which_wins_in_any_order(bind):
    for weak, strong in itertools.combinations(Origin, 2):
        pair = [bind("/a", "weak", weak, Access.READ_ONLY), bind("/a", "strong", strong)]
        for binds in (pair, pair[::-1]):
            assert places(lay_out(FIXTURES, binds)) == [("/a", "strong")]


def test_of_two_that_a_link_brings_to_one_place_the_read_only_one_wins(me, bind):
    me.make({"outer/link": Link("real")})
    pair = [bind("/a/link", "ro", access=Access.READ_ONLY), bind("/a/real", "rw")]
    for binds in (pair, pair[::-1]):
        assert places(lay_out(FIXTURES, [bind("/a", "outer"), *binds]))[1:] == [("/a/real", "ro")]


def test_a_link_in_a_lasting_home_steers_no_mount(me, bind):
    me.make({"kept/link": Link("/usr")})
    binds = [bind("/home/u", "kept", Origin.HOME), bind("/home/u/link", "data")]
    assert places(lay_out(FIXTURES, binds))[1:] == [("/home/u/link", "data")]


def test_a_link_that_waits_in_an_overlay_is_seen(me, bind):
    me.make({"upper/link": Link("/moved")})
    layers = Layers(str(me.path("upper")), str(me.path("work")))
    binds = [bind("/w", "lower", layers=layers), bind("/w/link", "data")]
    assert places(lay_out(FIXTURES, binds)) == [("/moved", "data"), ("/w", "lower")]


def test_no_destination_has_a_link_on_the_way(me, bind):
    me.make({"outer/link": Link("../moved"), "inner/again": Link("/bin/tool")})
    binds = [bind("/a/link/again", "last"), bind("/a/link", "inner"), bind("/a", "outer")]
    assert places(lay_out(FIXTURES, binds)) == [
        ("/a", "outer"),
        ("/moved", "inner"),
        ("/usr/bin/tool", "last"),
    ]


@pytest.mark.parametrize("target", ["/", "/proc/sys", "/run", "/state", "link"])
def test_a_link_cannot_steer_a_mount_onto_the_boxs_own_paths(me, bind, target):
    me.make({"outer/link": Link(target)})
    with pytest.raises(Failure, match="nothing can be mounted at /a/link"):
        lay_out(FIXTURES, [bind("/a", "outer"), bind("/a/link", "inner")])


def test_a_mount_at_one_of_the_systems_links_goes_where_that_leads(bind):
    assert places(lay_out(FIXTURES, [bind("/bin", "tools")])) == [("/usr/bin", "tools")]


def test_a_link_inside_a_system_folder_is_seen(me, bind):
    me.make({"system/link": Link("/tmp/moved")})
    entries = lay_out([System("/s", str(me.path("system"))), *FIXTURES], [bind("/s/link", "data")])
    assert places(entries) == [("/tmp/moved", "data")]


def test_links_that_have_not_settled_are_refused(me, bind, monkeypatch):
    me.make({"outer/link": Link("/moved"), "inner/again": Link("/far")})
    binds = [bind("/a", "outer"), bind("/a/link", "inner"), bind("/moved/again", "last")]
    monkeypatch.setattr(plan, "_MOST_ROUNDS", 1)
    with pytest.raises(Failure, match="do not settle"):
        lay_out(FIXTURES, binds)


def test_even_a_fixture_is_refused_if_a_link_is_on_the_way_to_it():
    with pytest.raises(Failure, match="nothing can be mounted at /bin/home"):
        lay_out([*FIXTURES, Private("/bin/home")], [])


def test_a_users_folder_hides_the_fixtures_in_it(bind):
    paths = [entry.path for entry in lay_out(FIXTURES, [bind("/home", "homes")])]
    assert paths == ["/bin", "/home", "/tmp", "/usr"]


def test_a_marker_is_made_only_in_private_space(bind):
    private = ["/home/u/side/.git", "/srv/side/.git"]
    others = ["/w/in/.git", "/usr/.git", "/bin/.git", "/proc/.git", "/tmp/../w/.git", "/tmp"]
    entries = lay_out(FIXTURES, [bind("/w", "workspace")], private + others)
    assert [entry.path for entry in entries if isinstance(entry, Folder)] == private


def test_a_marker_in_a_lasting_home_does_not_last(bind):
    entries = lay_out(FIXTURES, [bind("/home/u", "kept", Origin.HOME)], ["/home/u/side/.git"])
    assert Private("/home/u/side/.git") in entries


@pytest.mark.parametrize(
    ("words", "variables", "code", "named"), [(9000, 0, 2, "words"), (1, 3100, 78, "variables")]
)
def test_more_than_bubblewrap_takes_is_refused_by_name(words, variables, code, named):
    large = Plan([], ["x"] * words, {f"V{n}": b"" for n in range(variables)}, "/")
    with pytest.raises(Failure, match=f"too many {named}.*9,000") as caught:
        bubblewrap.check(large)
    assert caught.value.code == code


def test_a_nul_cannot_smuggle_an_option_to_bubblewrap():
    smuggling = Plan([], ["true"], {"A": b"x\0--bind\0/\0/host"}, "/")
    with ExitStack() as stack, pytest.raises(Failure, match="NUL"):
        bubblewrap.Arguments(smuggling, stack)


@pytest.mark.parametrize(
    ("settings", "cure"),
    [
        ({"/proc/sys/user/max_user_namespaces": "0"}, "user.max_user_namespaces=15000"),
        ({"/proc/sys/kernel/unprivileged_userns_clone": "0"}, "unprivileged_userns_clone=1"),
        ({"/proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1"}, "/opt/bwrap flags="),
        ({"/run/.containerenv": ""}, "seccomp=unconfined"),
        ({}, "unshare --user"),
    ],
)
def test_each_way_of_forbidding_user_namespaces_has_its_cure(settings, cure):
    assert cure in " ".join(machine.cure("/opt/bwrap", settings.get))


def test_a_setuid_bubblewrap_is_refused(me):
    me.make({"bwrap": "#!/bin/sh\n"})
    me.path("bwrap").chmod(0o4755)
    with pytest.raises(Failure, match="setuid"):
        machine.find(str(me.path("bwrap")))


def test_the_lowest_kernel_is_stated():
    machine.check_kernel("5.12.0-generic")
    with pytest.raises(Failure, match=r"Linux 5\.4") as caught:
        machine.check_kernel("5.4.0-150-generic")
    assert "5.12" in caught.value.problems[0].fix
