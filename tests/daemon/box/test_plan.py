import os
from contextlib import ExitStack

import pytest

from mintask_shared.base.errors import Failure
from mintaskd.box import bubblewrap
from mintaskd.box.plan import Bind, Folder, Plan, Private, Symlink, System, lay_out
from mintaskd.enforce.sources import Opener
from tests.support.account import FOLDER, Link

FIXTURES = [System("/usr", "/usr"), Symlink("/bin", "usr/bin"), Private("/tmp"), Private("/home/u")]


@pytest.fixture
def bind(me):
    def make(path, source):
        me.make({source: FOLDER})
        return Bind(path, opener.open(opener.root, "/", me.path(source).parts[1:], False), False)

    with ExitStack() as stack:
        opener = Opener(stack)
        yield make


def places(entries):
    return [(e.path, os.path.basename(e.source.shown)) for e in entries if isinstance(e, Bind)]


def test_parents_come_first_and_the_later_bind_of_a_path_wins(bind):
    binds = [bind("/a/b", "inner"), bind("/a-b", "old"), bind("/a", "outer"), bind("/a-b", "new")]
    assert places(lay_out(FIXTURES, binds)) == [("/a", "outer"), ("/a/b", "inner"), ("/a-b", "new")]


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


def test_even_a_fixture_is_refused_if_a_link_is_on_the_way_to_it():
    with pytest.raises(Failure, match="nothing can be mounted at /bin/home"):
        lay_out([*FIXTURES, Private("/bin/home")], [])


def test_a_users_folder_hides_the_fixtures_in_it(bind):
    paths = [entry.path for entry in lay_out(FIXTURES, [bind("/home", "homes")])]
    assert paths == ["/bin", "/home", "/tmp", "/usr"]


def test_a_marker_is_made_only_in_private_space(bind):
    private = ["/home/u/side/.git", "/srv/side/.git"]
    others = ["/w/in/.git", "/usr/.git", "/bin/.git", "/proc/.git", "/tmp/../w/.git"]
    entries = lay_out(FIXTURES, [bind("/w", "workspace")], private + others)
    assert [entry.path for entry in entries if isinstance(entry, Folder)] == private


def test_a_nul_cannot_smuggle_an_option_to_bubblewrap():
    plan = Plan([], ["true"], {"A": b"x\0--bind\0/\0/host"}, "/", network=True)
    with ExitStack() as stack, pytest.raises(Failure, match="NUL"):
        bubblewrap.Arguments(plan, stack)


@pytest.mark.parametrize(
    ("machine", "cure"),
    [
        ({"/proc/sys/user/max_user_namespaces": "0"}, "user.max_user_namespaces=15000"),
        ({"/proc/sys/kernel/unprivileged_userns_clone": "0"}, "unprivileged_userns_clone=1"),
        ({"/proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1"}, "/opt/bwrap flags="),
        ({"/run/.containerenv": ""}, "seccomp=unconfined"),
        ({}, "unshare --user"),
    ],
)
def test_each_way_of_forbidding_user_namespaces_has_its_cure(machine, cure):
    assert cure in " ".join(bubblewrap.cure("/opt/bwrap", machine.get))
