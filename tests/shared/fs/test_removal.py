import os
import stat

import pytest

from mintask_shared.fs import removal
from mintask_shared.fs.nofollow import closing


@pytest.fixture
def top(tmp_path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept/file").touch()
    (tmp_path / "tree/a/b").mkdir(parents=True)
    for link in ("link", "tree/a/link"):
        (tmp_path / link).symlink_to(tmp_path / "kept")
    with closing(os.open(tmp_path, os.O_RDONLY)) as fd:
        yield fd


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_locked_tree_is_removed_and_what_its_links_lead_to_is_not(top, tmp_path):
    for folder in ("tree/a/b", "tree/a", "tree"):
        (tmp_path / folder).chmod(0)
    for name in ("tree", "link"):
        removal.remove(top, name)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "kept"]


def test_only_the_folders_on_the_way_are_unlocked_and_none_through_a_link(top, tmp_path):
    for folder, locked in (("kept", 0o500), ("tree/a/b", 0o500), ("tree/a", 0o005)):
        (tmp_path / folder).chmod(locked)
    for names in (["tree", "a"], ["tree", "a", "link"], ["absent", "a"]):
        removal.unlock_way(top, names)
    assert [mode(tmp_path / each) for each in ("tree/a", "tree/a/b", "kept")] == [
        0o705,
        0o500,
        0o500,
    ]
