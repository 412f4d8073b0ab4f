"""Which paths a session's sources stand for."""

import os

import pytest

from mintask.gate import seeds
from mintask_shared.base.errors import Failure
from mintask_shared.tasks.taskfile import TaskFile
from mintask_shared.toml.tomlfile import Document
from tests.support.account import Link

KIT = {
    "~/kit/a.conf": "",
    "~/kit/.b.conf": "",
    "~/kit/c.txt": "",
    "~/kit/deep/d.conf": "",
    "~/kit/linked.conf": Link("c.txt"),
    "~/kit/dangling.conf": Link("absent"),
    "~/kit/again": Link("."),
}


def expand(me, source, dest="to/", limit=100, root=None):
    text = f"session.patches = [{{ source = {source}, dest = '{dest}' }}]"
    setup = TaskFile(str(root or me.project), Document("minimal.toml", text.encode())).session()
    found, warnings = seeds.expand(setup.seeds, str(me.home), limit)
    assert not any(seed.is_pattern for seed in found)
    return {seed.key: "/".join(seed.destination) for seed in found}, [w.subject for w in warnings]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "'~/kit/*.conf'",
            {".b.conf": ".b.conf", "a.conf": "a.conf", "linked.conf": "linked.conf"},
        ),
        ("'$HOME/kit/**/d.*'", {"deep/d.conf": "deep/d.conf"}),
        ("'~/kit/{deep/*,c.txt,absent}'", {"deep/d.conf": "deep/d.conf", "c.txt": "c.txt"}),
        ("['~/kit/c.txt', '~/kit/deep']", {"c.txt": "c.txt", "deep": ""}),
        ("'~/kit/c.txt'", {"c.txt": ""}),
    ],
)
def test_a_match_keeps_its_path_below_the_patterns_folder(me, source, expected):
    me.make(KIT)
    wanted = {f"~/kit/{key}": f"to/{dest}".rstrip("/") for key, dest in expected.items()}
    assert expand(me, source) == (wanted, [])


@pytest.mark.parametrize("key", ["~/absent", "~/kit/c.txt/x", "~/absent/*", "~/kit/*.none"])
def test_a_missing_source_is_left_out_with_a_warning(me, key):
    me.make(KIT)
    assert expand(me, f"'{key}'") == ({}, [f"{key} was left out"])


def test_odd_names_are_not_read_as_patterns(me):
    me.make({"~/[a]{$b}/c.conf": "", "~/[id].js": ""})
    root = me.path("~/[a]{$b}")
    assert expand(me, "'*.conf'", root=root)[0] == {f"{root}/c.conf": "to/c.conf"}
    assert expand(me, "'~/[id].js'", dest="x")[0] == {"~/[id].js": "x"}


@pytest.mark.parametrize("key", ["~/../*", "~other/*", "~/../x", "~/loop"])
def test_what_is_wrong_with_a_path_is_left_for_the_gate_to_say(me, key):
    me.make({"~/loop": Link("loop")})
    assert expand(me, f"'{key}'") == ({key: "to"}, [])


def test_a_search_that_cannot_be_finished_is_refused(me, monkeypatch):
    me.make(KIT)
    assert expand(me, "'~/kit/*.txt'", limit=10)[0]
    with pytest.raises(Failure, match="walk_limit"):
        expand(me, "['~/kit/*.txt', '~/kit/*.conf']", limit=10)
    with pytest.raises(Failure, match="can match no name"):
        expand(me, "'~/kit/[z-a]'")
    with monkeypatch.context() as patched, pytest.raises(Failure, match="unchecked"):
        patched.setattr(os, "scandir", lambda path: os.listdir(f"{path}/c.txt"))
        expand(me, "'~/kit/*'")
