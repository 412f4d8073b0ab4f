from mintask.ui.summary import summary
from mintask_shared.protocol.changes import Change


def added(folder, names, marks=()):
    return [Change(b"%b/%b" % (folder, n), "added", False, marks, whole=len(folder)) for n in names]


def numbers(count):
    return [b"%d" % number for number in range(count)]


def test_marked_changes_come_first_and_a_new_folder_is_one_line():
    changes = [
        Change(b"a", "modified", True),
        *added(b"deps", numbers(3000)),
        *added(b"deps", [b"%b/package.json" % n for n in numbers(40)], ("package scripts",)),
        *added(b"web", [b"index.js"]),
        *added(b"web", [b".envrc"], ("shell environment",)),
        *added(b".vscode", [b"tasks.json"], ("editor settings",)),
    ]
    assert summary(changes).splitlines() == [
        "mintask: the box's changes have not reached the project: 3,043 added, 1 modified",
        "  could run on the host:",
        "    A .vscode/tasks.json  [editor settings]",
        "    A deps/  (3,040 paths, 40 marked)  [package scripts]",
        "    A web/.envrc  [shell environment]",
        "  others:",
        "    M a  conflict: the project has changed too",
        "    A web/  (2 paths)",
    ]


def test_a_flood_of_additions_buries_no_edit():
    flood = [Change(name, "added", False) for name in (*numbers(500), b"0" * 9000)]
    lines = summary([*flood, Change(b"z", "deleted", False)]).splitlines()
    assert lines[-2:] == ["    D z", "    and 490 more, which `mintask changes` lists"]
    assert len(lines) == 14 and max(map(len, lines)) < 250
