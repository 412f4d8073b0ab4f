"""Reviewed runs in a project of 99,000 entries, and applying many files."""

import statistics
import time

from tests.bench.timing import command, medians, plant, report
from tests.support.account import MINTASK, Account, wait_until
from tests.support.twins import REVIEWED, choose_workspace

MAKE = (
    "for d in {1..200}; do mkdir -p new/$d; for f in {1..100}; do echo $f > new/$d/$f; done; done"
)


def runs(me, kind):
    plant(me.project / "node_modules", 100)
    plain = command(me, MINTASK, "exec", "true")
    quiet = ("sh", "-c", 'exec "$@" 2> /dev/null', "-")
    reviewed = command(me, *quiet, MINTASK, "exec", "--review", "true")
    reviewed()
    me.call("sync")
    if kind == "overlay":
        report("exec --review, overlay / plain exec", *medians(31, reviewed, plain), 1.3)
        return
    finds = command(me, "find"), command(me, "find", "-cnewer", "/")
    ours, theirs, names, times = medians(11, reviewed, plain, *finds)
    report("second run by copy, over a plain one / find", ours - theirs, names, 2)
    report("the same / find -cnewer, which reads each time", ours - theirs, times)


def timed(me, *words):
    wait_until(
        lambda: not list(me.state.glob("projects/.draft*")), 600
    )  # A layer is being deleted.
    me.call("sync")
    start = time.perf_counter()
    me.call(*words)
    return (time.perf_counter() - start) * 1000


def applying(me, kind):
    ours, theirs = [], []
    for turn in range(3):
        me.mintask("exec", "--review", "bash", "-c", MAKE)
        ours.append(timed(me, MINTASK, "changes", "apply"))
        theirs.append(timed(me, "cp", "-a", "new", me.path(f"copied-{turn}")))
        me.call("mv", "new", me.path(f"applied-{turn}"))
    medians_of_each = map(statistics.median, (ours, theirs))
    report(f"applying 20,000 new files, {kind} / cp -a", *medians_of_each, 3)


if __name__ == "__main__":
    for workspace in REVIEWED:
        for measure in (runs, applying):
            with Account() as account:
                choose_workspace(account, workspace)
                measure(account, workspace)
