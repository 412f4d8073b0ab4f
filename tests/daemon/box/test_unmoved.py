import os
from contextlib import ExitStack

import pytest

from mintask_shared.base.errors import Failure
from mintask_shared.base.modes import Kind
from mintaskd.box.unmoved import Unmoved
from mintaskd.enforce.sources import Opener
from tests.support.account import FOLDER


@pytest.fixture
def watch(me):
    with ExitStack() as stack:
        opener = Opener(stack)
        source = opener.open(opener.root, "/", me.project.parts[1:], Kind.FOLDER)
        yield lambda: Unmoved(source, stack)


def test_a_folder_above_that_was_away_for_a_moment_is_noticed(me, watch):
    still = watch()
    me.make({"~/beside": FOLDER})
    still.check()
    moved = watch()
    me.path("~/work").rename(me.path("~/away"))
    me.path("~/away").rename(me.path("~/work"))
    with pytest.raises(Failure, match="was replaced"):
        moved.check()


def test_a_project_that_was_replaced_before_the_watch_is_noticed(me, watch):
    me.project.rename(me.path("~/away"))
    me.project.mkdir()
    with pytest.raises(Failure, match="was replaced"):
        watch().check()


def test_only_another_users_folder_may_go_unwatched(me, watch, unprivileged, monkeypatch):
    me.path("~/work").chmod(0o300)
    with pytest.raises(PermissionError):
        watch()
    monkeypatch.setattr(os, "getuid", lambda: os.geteuid() + 1)
    watch().check()
