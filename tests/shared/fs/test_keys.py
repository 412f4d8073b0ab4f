import pytest

from mintask_shared.fs import keys

LONGEST = ("/" + "é" * 127) * 16 + "/" + "x" * 14


@pytest.mark.parametrize(
    "key", ["/", "~/", "/a//b/", "/a\u00a0b", "/..a", "/" + "x" * 255, LONGEST]
)
def test_a_sound_key(key):
    assert keys.key_fault(key) is None


@pytest.mark.parametrize(
    ("key", "named"),
    [
        ("~user/a", "start with"),
        ("/a\x9b", "control"),
        ("/a/./b", "segment"),
        ("~/..", "segment"),
        (LONGEST + "x", "4095"),
        ("/" + "é" * 128, "255"),
    ],
    ids=range(6),
)
def test_a_faulty_key(key, named):
    assert named in str(keys.key_fault(key))


def test_a_key_is_expanded_and_abbreviated_again():
    assert [keys.expand(key, "/h") for key in ("~//a/", "/a")] == ["/h/a", "/a"]
    assert [keys.abbreviate(path, "/x", "/h") for path in ("/h/a", "/ha")] == ["~/a", "/ha"]


def test_two_keys_for_one_path_and_a_key_beneath_a_file_clash():
    declared = [("~/a", False), ("/h/a/", False), ("~/a/f", True), ("~/a/f/g", True), ("b", True)]
    assert keys.clashes(declared, "/h") == {
        1: '"~/a" names the same path',
        3: 'it lies beneath "~/a/f", which is a file',
    }
