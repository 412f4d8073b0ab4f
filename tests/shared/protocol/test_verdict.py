import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from mintask_shared.base.errors import Failure
from mintask_shared.base.modes import Access, Kind
from mintask_shared.protocol import verdict
from mintask_shared.protocol.verdict import Grant, Verdict
from mintask_shared.tasks.task import Patch
from mintaskd.enforce.holding import Holding
from tests.support import direct

NAME = st.text(st.characters(exclude_categories=["Cc", "Cs"], exclude_characters="/."), min_size=1)
KEYS = st.builds(str.__add__, st.sampled_from(["/", "~/"]), NAME)
GRANTS = st.lists(
    st.builds(Grant, KEYS, st.booleans(), st.booleans(), st.none() | NAME.map("/".__add__)),
    min_size=1,
    max_size=5,
    unique_by=lambda grant: grant.path,
)


def objections(patches, judged):
    holding = Holding("")
    holding.patches(patches, verdict.decode(verdict.encode(judged)), "/home/me")
    return holding.problems


@given(GRANTS, st.data())
def test_a_verdict_survives_the_round_trip_and_binds_key_kind_and_mode(grants, data):
    judged = Verdict(tuple(grants), ("/dropped/key",), tuple(grants[:1]))
    assert verdict.decode(verdict.encode(judged)) == judged
    patches = [
        Patch(grant.path, Kind.of(is_file=grant.is_file), Access.of(read_only=grant.read_only))
        for grant in grants
    ]
    assert not objections(patches, judged)

    position = data.draw(st.integers(0, len(patches) - 1))
    one = patches[position]
    kind, access = Kind.of(is_file=not one.is_file), Access.of(read_only=not one.read_only)
    changes = {"key": one.key + "/", "kind": kind, "access": access}
    for field, value in changes.items():
        patches[position] = replace(one, **{field: value})
        assert len(objections(patches, judged)) == 1


@pytest.mark.parametrize(
    "text",
    [
        "",
        "null",
        "{}",
        '{"allow": []}',
        '{"allow": [], "drop": [], "drop": ["/a"]}',
        '{"allow": [], "drop": []} x',
        '{"allow": [], "drop": ["\udcff"]}',
        direct.verdict(lane="host"),
        direct.verdict(direct.grant("/a", mode="rw")),
        direct.verdict(direct.grant("/a", is_file=0)),
        direct.verdict(direct.grant("/a"), direct.grant("/a", read_only=False)),
        direct.verdict(direct.grant("/a"), drop=["/a"]),
        direct.verdict(drop=["/a", "/a"]),
        direct.verdict(extra=[direct.grant("/a"), direct.grant("/a")]),
        direct.verdict(extra=[direct.grant("/a", resolved="b")]),
        direct.verdict(pin=["/a/../b"]),
        *(
            direct.verdict(direct.grant("/a", resolved=path))
            for path in ("", "b", "~/b", "/b/../c", "/b/", "//b", "/b\0")
        ),
    ],
)
def test_a_malformed_verdict_is_refused(text):
    with pytest.raises(Failure, match="malformed") as caught:
        verdict.decode(text)
    assert caught.value.code == 77


def test_a_name_that_is_not_utf8_survives_the_round_trip():
    judged = Verdict((), (), pin=("/é\udcff\n",))
    assert verdict.decode(verdict.encode(judged)) == judged


def test_both_sides_hold_to_65536_bytes():
    def of_size(size):
        return Verdict((), ("/" + "n" * (size - len('{"allow":[],"drop":["/"]}')),))

    text = verdict.encode(of_size(65_536))
    assert verdict.decode(text) == of_size(65_536)
    with pytest.raises(Failure, match="65,536"):
        verdict.encode(of_size(65_537))
    with pytest.raises(Failure, match="65,536"):
        verdict.decode(text + " ")


def test_the_client_cannot_write_what_the_daemon_would_refuse():
    with pytest.raises(Failure, match="twice"):
        verdict.encode(Verdict((Grant("/a", False, True),), ("/a",)))
