"""No box can change where a [box] read_only path leads."""

import pytest

from mintask.gate.case import Case
from tests.support.account import FOLDER, Link
from tests.support.judging import case_of, judge, outcomes, session, verdict_of

CACHE = 'patch.dir."~/.cache" = "rw"'


def pins(me, case):
    judged = judge(me, case)
    assert not judged.stopped_by("refused")
    return [path.removeprefix(f"{me.home}/") for path in verdict_of(judged).pin]


@pytest.mark.parametrize("table", ["box", 'projects."~/elsewhere".box'])
def test_every_folder_and_link_on_the_way_is_pinned_in_any_projects_box(me, table):
    me.make({"~/tool": Link(".cache/now/bin"), "~/.cache/now": Link("v1"), "~/.cache2": FOLDER})
    me.make({"~/.cache/v1/bin": FOLDER})
    me.policy(f'patches.allow = "~/.cache"\n{table}.read_only = ["~/tool", "~/.cache2/absent"]')
    assert pins(me, case_of(me, CACHE)) == [".cache/now", ".cache/v1", ".cache/v1/bin"]
    assert pins(me, case_of(me, CACHE.replace("rw", "ro"))) == []
    assert pins(me, case_of(me, CACHE, session=session(me))) == []


def test_the_project_counts_unless_it_is_read_only_or_only_copied(me):
    me.make({"./tools/bin": FOLDER})
    me.policy('box.read_only = "~/work/proj/tools/bin"')
    assert pins(me, case_of(me, "")) == ["work/proj/tools", "work/proj/tools/bin"]
    assert pins(me, case_of(me, "", read_only=True)) == []
    assert pins(me, Case.of_setup(str(me.project), None)) == []


def test_one_that_a_box_could_make_is_refused(me):
    me.policy('patches.allow = "~/.cache"\nbox.read_only = "~/.cache/tool/bin"')
    assert outcomes(judge(me, case_of(me, CACHE)), "box") == ["ignored", "unpinnable"]
    assert outcomes(judge(me, case_of(me, "", rw=["~/.cache/tool"])), "box")[-1] == "unpinnable"
    assert pins(me, case_of(me, "", rw=["~/.cache/tool/bin"])) == []
    undecided = judge(me, case_of(me, 'patch.dir."~/.cache/tool" = "rw"'))
    assert outcomes(undecided, "patch", "box") == ["ignored", "undecided", "unpinnable"]


def test_a_file_or_a_loop_in_the_way_is_pinned_so_that_it_stays_there(me):
    me.make({"./file": "", "./loop": Link("loop")})
    me.policy('projects."~/x".box.read_only = ["~/work/proj/file/bin", "~/work/proj/loop/bin"]')
    assert pins(me, case_of(me, "")) == ["work/proj/file", "work/proj/loop"]


def test_a_folder_that_a_box_has_shut_is_refused(me, unprivileged):
    me.make({"./tools/bin": FOLDER})
    me.path("./tools").chmod(0)
    me.policy('projects."~/x".box.read_only = "~/work/proj/tools/bin"')
    assert outcomes(judge(me, case_of(me, "")), "box") == ["unpinnable"]
