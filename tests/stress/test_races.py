"""While a folder and a link change places, nothing ever yields what the link leads to."""

import itertools
import os
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import msgspec
import pytest

from mintask_shared.base.errors import Failure
from mintask_shared.base.modes import Kind
from mintask_shared.fs import links, nofollow
from mintask_shared.state.records import SessionRecord
from mintask_shared.state.store import Store
from mintaskd.enforce.sources import Opener
from tests.support.account import Link
from tests.support.swapper import swapping

REFUSALS = (OSError, Failure, links.Unfollowable)


def race(attempt, rounds, enough=lambda seen: len(seen) > 1):
    """What the attempts got. They go on past `rounds`, for a while, until the race has shown."""
    seen = Counter()
    while seen.total() < rounds or (not enough(seen) and seen.total() < 200 * rounds):
        try:
            seen[attempt()] += 1
        except REFUSALS:
            seen["refused"] += 1
    print(dict(seen))
    return set(seen)


def mark_in(fd):
    return Path(nofollow.by_descriptor(fd), "mark").read_text()


@pytest.fixture
def swapped(me):
    """`~/d` is by turns an approved folder and a link to a secret one."""
    for folder, mark in (("~/d", "approved"), ("secret", "SECRET")):
        me.make({f"{folder}/mark": mark, f"{folder}/inner/mark": mark})
    me.make({"~/spare": Link(me.path("secret"))})
    with swapping(me.path("~/d"), me.path("~/spare")):
        yield me.path("~/d")


def with_opener(work):
    def attempt():
        with ExitStack() as stack:
            return work(Opener(stack))

    return attempt


@pytest.mark.parametrize("tail", ["", "inner"], ids=["last", "middle"])
def test_the_opener_never_yields_a_swapped_in_link(swapped, length, tail):
    names = (swapped / tail).parts[1:]
    attempt = with_opener(
        lambda opener: mark_in(opener.open(opener.root, "/", names, Kind.FOLDER).fd)
    )
    assert race(attempt, length(2000, 20_000)) == {"approved", "refused"}


@pytest.mark.parametrize("tail", ["", "inner"], ids=["last", "middle"])
def test_the_harness_catches_an_opener_that_goes_by_name(swapped, length, tail):
    def check_then_open():
        if swapped.is_symlink():
            raise OSError
        with nofollow.closing(os.open(swapped / tail, os.O_PATH)) as fd:
            return mark_in(fd)

    assert "SECRET" in race(check_then_open, length(2000, 20_000), lambda seen: "SECRET" in seen)


def test_a_missing_source_is_never_created_through_a_swapped_in_link(me, swapped, length):
    numbers = itertools.count()

    def create(opener):
        names = (swapped / "new" / str(next(numbers))).parts[1:]
        path = os.readlink(
            nofollow.by_descriptor(opener.create(opener.root, "/", names, Kind.FILE).fd)
        )
        return "approved" if path.startswith(f"{me.home}/") else "SECRET"

    assert race(with_opener(create), length(2000, 20_000)) == {"approved", "refused"}
    assert sorted(os.listdir(me.path("secret"))) == ["inner", "mark"]


def test_beneath_a_sessions_home_no_swapped_in_link_leads_out(me, swapped, length):
    def attempt(opener):
        home = opener.open(opener.root, "/", me.home.parts[1:], Kind.FOLDER).fd
        names = links.resolve_beneath(home, "/home/in-box", "/home/in-box/d/inner")
        return mark_in(opener.open(home, "~", names, Kind.FOLDER).fd)

    assert race(with_opener(attempt), length(2000, 20_000)) == {"approved", "refused"}


@pytest.mark.parametrize("part", ["sessions", "sessions/s", "sessions/s/state.json"])
def test_the_store_never_reads_or_writes_through_a_swapped_in_link(me, length, part):
    def record(project):
        fields = {"home": "", "created": 0, "synced": 0, "variables": {}, "git_digest": ""}
        return msgspec.json.encode(SessionRecord(project=project, **fields))

    me.make({f"{me.state}/sessions/s/state.json": record("approved")})
    me.make(
        {"secret/sessions/s/state.json": record("SECRET"), "spare": Link(me.path(f"secret/{part}"))}
    )
    store = Store(str(me.state))
    before = me.path("secret/sessions/s/state.json").stat()
    with swapping(me.state / part, me.path("spare")):
        found = race(
            lambda: store.read("sessions", "s", SessionRecord).project, length(2000, 20_000)
        )
        race(
            lambda: store.update("sessions", "s", SessionRecord, lambda old: old),
            length(20, 200),
            bool,
        )
    assert found == {"approved", "refused"}
    assert os.path.samestat(before, me.path("secret/sessions/s/state.json").stat())


def whole_run(me, *words):
    done = me.mintask(*words, code=None)
    # 125 is bubblewrap finding that the name of a descriptor has moved since it was opened.
    assert done.returncode in (0, 77, 125), done.stderr
    return done.stdout or "refused"


def test_no_run_on_the_host_mounts_a_swapped_in_link(me, swapped, length):
    me.policy(allow="~/d")
    me.job("cat ~/d/mark", dirs={"~/d": "ro"})
    assert race(lambda: whole_run(me, "run", "job"), length(15, 300)) == {"approved", "refused"}


def test_no_run_in_a_session_mounts_a_swapped_in_link(me, length):
    me.policy(allow="~/d")
    me.job("cat ~/d/mark", dirs={"~/d": "ro"})
    home = me.session() / "home"
    me.make(
        {
            f"{home}/d/mark": "approved",
            "secret/mark": "SECRET",
            f"{home}/spare": Link(me.path("secret")),
        }
    )
    with swapping(home / "d", home / "spare"):
        found = race(lambda: whole_run(me, "session", "run", "box", "job"), length(15, 300))
    assert found == {"approved", "refused"}


def test_no_link_swapped_into_the_lasting_home_redirects_a_mount(me, length):
    me.make({"~/d/inner/mark": "approved", "secret/inner/mark": "SECRET"})
    me.mintask("exec", "bash", "-c", f"mkdir -p ~/d/inner; ln -s {me.path('secret')} ~/spare")
    (home,) = me.state.glob("projects/*/home")
    words = ("exec", "--ro", me.path("~/d/inner"), "bash", "-c", "cat ~/d/inner/mark; true")
    with swapping(home / "d", home / "spare"):
        found = race(lambda: whole_run(me, *words), length(15, 300), bool)
    assert found <= {"approved", "refused"}
    assert whole_run(me, *words) == "approved"
    assert [path.name for path in me.path("secret").rglob("*")] == ["inner", "mark"]


def test_no_run_inside_a_box_reads_a_swapped_in_task_file(me, length):
    attempt = "mintask run t || echo refused"
    me.job(f"rm minimal.toml; for n in $(seq {length(60, 300)}); do {attempt}; done")
    me.make(
        {"./.minimal/minimal.toml": "tasks.t.echo = 'approved'", "./spare": Link(me.path("secret"))}
    )
    me.make({"secret/minimal.toml": "tasks.t.echo = 'SECRET'"})
    with swapping(me.path("./.minimal"), me.path("./spare")):
        seen = Counter(me.output(timeout=600).split())
    print(dict(seen))
    assert set(seen) == {"approved", "refused"}
