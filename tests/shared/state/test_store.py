import os
import subprocess
import threading

import pytest
from msgspec.structs import replace

from mintask_shared.base.errors import Failure
from mintask_shared.state import runlog
from mintask_shared.state.records import RunRecord, SessionRecord
from mintask_shared.state.store import Store, write_record

RECORD = SessionRecord(project="/p", home="/h", created=0, synced=0, variables={}, git_digest="")


@pytest.fixture
def store(me):
    made = Store(str(me.state))
    for name in ("one", "two"):
        with made.draft("sessions", name) as entry:
            write_record(entry, RECORD)
    return made


def test_the_state_folder_is_private_even_if_it_was_not(me, store):
    me.state.chmod(0o755)
    os.close(store.open(create=True))
    assert me.state.stat().st_mode & 0o777 == 0o700


def test_a_state_folder_of_another_user_is_refused(store, monkeypatch):
    monkeypatch.setattr(os, "getuid", lambda: os.geteuid() + 1)
    with pytest.raises(Failure, match="another user"):
        store.names("sessions")


@pytest.mark.parametrize("name", ["", ".", "..", "one/", "../sessions/one", "one\n", "x" * 65])
def test_a_name_is_checked_before_a_path_is_built(store, name):
    with pytest.raises(Failure, match="not a valid name") as caught:
        store.read("sessions", name, SessionRecord)
    assert caught.value.code == 2


@pytest.mark.parametrize("part", ["sessions", "sessions/one", "sessions/one/state.json"])
def test_a_link_in_the_store_is_named_and_left(me, store, part):
    (me.state / part).rename(me.path("elsewhere"))
    (me.state / part).symlink_to(me.path("elsewhere"))
    for action in (
        lambda: store.read("sessions", "one", SessionRecord),
        lambda: store.update("sessions", "one", SessionRecord, lambda old: old),
        lambda: store.delete("sessions", "one"),
    ):
        with pytest.raises(Failure, match=f"{me.state / part}: it is a link") as caught:
            action()
        assert caught.value.code == 78
    assert (me.state / "sessions/one/state.json").is_file()


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("planted")])
def test_a_lock_must_be_a_regular_file(me, store, make):
    make(me.state / "start.lock")
    with pytest.raises(Failure, match=r"start\.lock"):
        store.open_file("start.lock")
    assert not (me.state / "planted").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "damaged"),
        (b'{"version": 1}', "damaged"),
        (b'{"x":' + b"[" * 100_000, "damaged"),
        (b'{"version": 2}', "version 2"),
    ],
    ids=["empty", "incomplete", "deep", "newer"],
)
def test_a_damaged_record_is_reported_and_the_rest_still_listed(me, store, content, cause):
    (me.state / "sessions/one/state.json").write_bytes(content)
    records, (problem,) = store.read_all("sessions", SessionRecord)
    assert list(records) == ["two"]
    assert "one/state.json" in problem.subject
    assert cause in problem.cause


def test_version_1_records_keep_opening(me):
    me.make(
        {
            "~/.local/state/mintask/sessions/old/state.json": '{"version":1,"project":"/p",'
            '"home":"/h","created":1.5,"synced":2.5,"variables":{"A":"Yg=="},"git_digest":"00"}',
            "~/.local/state/mintask/runs/old/state.json": '{"version":1,"started":1.5,"user":"u",'
            '"recorder":7,"lane":"host","project":"/p","session":null,"task":"t","shell":false,'
            '"decisions":[{"declaration":"d","outcome":"allowed","rules":["r"],"why":"w"}],'
            '"mounts":[{"path":"/a","source":"/b","read_only":true}],"network":true,'
            '"snapshot":{"size":0,"sha256":"00"},"status":"exited","exit_code":3,"ended":2.5,'
            '"problems":[{"subject":"s","cause":"c","level":"warning"}]}',
        }
    )
    store = Store(str(me.state))
    assert store.read("sessions", "old", SessionRecord).variables == {"A": b"b"}
    run = store.read("runs", "old", RunRecord)
    assert (run.exit_code, run.mounts[0].source, run.decisions[0].rules) == (3, "/b", ("r",))


def test_updates_from_many_writers_are_all_kept(store):
    def count():
        for _ in range(25):
            store.update(
                "sessions", "one", SessionRecord, lambda r: replace(r, synced=r.synced + 1)
            )

    threads = [threading.Thread(target=count) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert store.read("sessions", "one", SessionRecord).synced == 100


def test_a_draft_that_fails_or_loses_its_name_leaves_nothing(me, store):
    with pytest.raises(KeyboardInterrupt), store.draft("sessions", "three") as entry:
        write_record(entry, RECORD)
        raise KeyboardInterrupt
    with pytest.raises(FileExistsError), store.draft("sessions", "one") as entry:
        write_record(entry, replace(RECORD, project="/other"))
    assert sorted(os.listdir(me.state / "sessions")) == ["one", "two"]
    assert store.read("sessions", "one", SessionRecord) == RECORD


def test_only_the_leftovers_of_the_dead_are_swept(me, store):
    with subprocess.Popen(["true"]) as dead:
        pass
    for pid in (dead.pid, os.getpid()):
        (me.state / f"sessions/.draft-{pid}-0/workspace").mkdir(parents=True)
    store.sweep("sessions")
    assert sorted(os.listdir(me.state / "sessions")) == [f".draft-{os.getpid()}-0", "one", "two"]


def test_deleting_copes_with_any_depth_and_follows_no_link(me, store):
    me.make({"precious/file": ""})
    fd = os.open(me.state / "sessions/one", os.O_RDONLY)
    for _ in range(2500):
        os.mkdir("deep", dir_fd=fd)
        os.symlink(me.path("precious"), "link", dir_fd=fd)
        inner = os.open("deep", os.O_RDONLY, dir_fd=fd)
        os.fchmod(fd, 0o500)
        os.close(fd)
        fd = inner
    os.close(fd)
    (me.state / "sessions/one").chmod(0o700)
    store.delete("sessions", "one")
    assert os.listdir(me.state / "sessions") == ["two"]
    assert me.path("precious/file").exists()


def test_the_newest_runs_are_kept_with_any_that_are_damaged_or_running(me, store, monkeypatch):
    monkeypatch.setattr(runlog, "KEPT", 3)
    me.make({"~/.local/state/mintask/runs/0-damaged/state.json": "{"})
    runlog.Recorder(store, runlog.begin("host", "/p", task="running")).write()
    for number in range(6):
        runlog.Recorder(store, runlog.begin("host", "/p", task=str(number))).exited(0)
    records, problems = store.read_all("runs", RunRecord)
    assert [record.task for record in records.values()] == ["running", "3", "4", "5"]
    assert len(problems) == 1


def test_a_garbled_entry_can_be_deleted_but_not_another_releases(me, store):
    (me.state / "sessions/one/state.json").write_text("{")
    (me.state / "sessions/two/state.json").write_text('{"version": 2}')
    store.delete("sessions", "one")
    with pytest.raises(Failure, match="version 2"):
        store.delete("sessions", "two")
    assert store.names("sessions") == ["two"]
