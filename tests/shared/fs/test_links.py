import errno
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mintask_shared.fs import links, nofollow
from tests.support.account import FOLDER, Link

NAMES = st.sampled_from("abc")
PATHS = st.lists(NAMES, min_size=1, max_size=3).map("/".join)
TARGETS = st.lists(st.sampled_from(["a", "b", "c", "..", "."]), min_size=1, max_size=3).map(
    "/".join
)


@given(st.lists(PATHS, max_size=5), st.lists(st.tuples(PATHS, TARGETS, st.booleans()), max_size=8))
def test_the_resolver_agrees_with_the_kernel(folders, symlinks):
    with tempfile.TemporaryDirectory() as folder:
        # Deep enough that no chain of .. finds a way back in from outside.
        top = Path(folder).resolve() / "x/y/z"
        top.mkdir(parents=True)
        for path in folders:
            (top / path).mkdir(parents=True, exist_ok=True)
        for path, target, is_absolute in symlinks:
            parent = (top / path).parent
            if os.path.realpath(parent) == str(parent) and parent.is_dir():
                if not os.path.lexists(top / path):
                    (top / path).symlink_to(f"{top}/{target}" if is_absolute else target)
        for path in (f"{top}/{a}/{b}/{c}" for a in "abc" for b in "abc." for c in "abc."):
            try:
                with nofollow.closing(os.open(path, os.O_PATH)) as fd:
                    assert links.resolve(path).path == os.readlink(nofollow.by_descriptor(fd))
            except OSError as error:
                if error.errno == errno.ELOOP:
                    with pytest.raises(links.Unfollowable):
                        links.resolve(path)


def test_the_fortieth_link_is_the_last_as_for_the_kernel(me):
    me.make({"0": "end", **{str(n): Link(str(n - 1)) for n in range(1, 42)}})
    assert me.path("40").exists()
    assert not me.path("41").exists()
    assert links.resolve(str(me.path("40"))).path == str(me.path("0"))
    with pytest.raises(links.Unfollowable, match="40 links"):
        links.resolve(str(me.path("41")))
    assert links.resolve_or_keep(str(me.path("41"))).path == str(me.path("41"))


def test_a_dangling_link_is_followed_and_the_tail_joined_on(me):
    me.make({"in/link": Link("../not/yet")})
    found = links.resolve(f"{me.base}/in/link/more")
    assert found.path == f"{me.base}/not/yet/more"
    assert [str(link) for link in found.links] == [f"{me.base}/in/link -> ../not/yet"]


def test_climbing_past_the_root_stays_at_the_root(me):
    me.make({"up": Link("../" * 30)})
    assert links.resolve(f"{me.base}/up").path == "/"


def test_a_name_that_cannot_be_looked_up_is_not_taken_for_missing(me):
    with pytest.raises(links.Unfollowable, match="too long"):
        links.resolve(f"{me.base}/{'n' * 300}")


def test_a_folder_that_cannot_be_searched_is_not_taken_for_missing(me, unprivileged):
    me.make({"shut/link": Link("/etc")})
    me.path("shut").chmod(0)
    with pytest.raises(links.Unfollowable, match="Permission denied"):
        links.resolve(f"{me.base}/shut/link")


@pytest.mark.parametrize(
    ("target", "names"),
    [("real", ["real"]), ("/seen/here/real", ["real"]), ("../here/real", ["real"]), (".", [])],
)
def test_a_link_that_stays_beneath_is_followed(me, target, names):
    me.make({"top/real": FOLDER, "top/link": Link(target)})
    with nofollow.closing(os.open(me.path("top"), os.O_PATH)) as top:
        assert links.resolve_beneath(top, "/seen/here", "/seen/here/link") == names


@pytest.mark.parametrize("target", ["..", "/etc", "../here-too", "real/../../x"])
def test_a_link_that_leads_out_is_refused_by_name(me, target):
    me.make({"top/real": FOLDER, "top/link": Link(target)})
    with nofollow.closing(os.open(me.path("top"), os.O_PATH)) as top:
        with pytest.raises(links.Unfollowable, match="/seen/here/link -> "):
            links.resolve_beneath(top, "/seen/here", "/seen/here/link")


@pytest.mark.parametrize("path", ["link", "link/inner", "real/../real"])
def test_the_opener_follows_no_link_and_never_climbs(me, path):
    me.make({"real/inner": "", "link": Link("real")})
    with pytest.raises(OSError, match=r"it is a link|not a plain name"):
        nofollow.open_absolute(f"{me.base}/{path}")


def test_only_a_relative_path_counts_from_the_start():
    resolved = [links.resolve(path, lambda _: None, start="/s").path for path in ("a", "/a")]
    assert resolved == ["/s/a", "/a"]


@pytest.mark.parametrize(("unlock", "mode"), [(True, 0o700), (False, 0o100)])
def test_the_folders_on_the_way_are_unlocked_only_when_asked(me, unlock, mode):
    me.make({"top/real/inner": FOLDER, "top/link": Link("real")})
    me.path("top/real").chmod(0o100)
    with nofollow.closing(nofollow.open_absolute(str(me.path("top")))) as top:
        found = links.resolve_beneath(top, "/seen", "/seen/link/inner", unlock=unlock)
    assert (found, me.path("top/real").stat().st_mode & 0o777) == (["real", "inner"], mode)
