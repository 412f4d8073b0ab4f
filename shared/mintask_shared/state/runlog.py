"""Run records: written by the daemon for what reaches it, and by the client for the rest."""

import hashlib
import os
import pwd
import time
from contextlib import suppress

import tomli_w
from msgspec.structs import replace

from mintask_shared.base.errors import REFUSED, Failure, Problem, describe
from mintask_shared.base.text import printable
from mintask_shared.fs import nofollow
from mintask_shared.fs.nofollow import closing
from mintask_shared.state.records import Lane, Mounted, Reason, RunRecord, Snapshot
from mintask_shared.state.store import Store, is_alive, write_record
from mintask_shared.tasks.task import Task

KEPT = 1000
SNAPSHOT = "task.toml"


def user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"user{os.getuid()}"


class Recorder:
    """The record of one run. Failing to write it is a warning, and never stops the run.

    Without a store, nothing is kept.
    """

    def __init__(
        self,
        store: Store | None,
        lane: Lane,
        project: str,
        task_name: str | None,
        session: str | None = None,
        shell: bool = False,
    ) -> None:
        self._store = store
        self._id: str | None = None
        self._record = RunRecord(
            started=time.time(),
            user=user_name(),
            recorder=os.getpid(),
            lane=lane,
            project=project,
            session=session,
            task=task_name and printable(task_name),
            shell=shell,
            status="running",
        )
        self.task: Task | None = None
        self.decisions: tuple[Reason, ...] = ()
        self.warnings: tuple[Problem, ...] = ()

    def started(self, mounts: tuple[Mounted, ...], network: bool) -> None:
        self._write(mounts=mounts, network=network)

    def exited(self, code: int, problems: tuple[Problem, ...] = ()) -> None:
        self._write(status="exited", exit_code=code, problems=problems, ended=time.time())

    def handed_over(self) -> None:
        self._write(status="handed-over", ended=time.time())

    def stopped_by(self, failure: Failure) -> None:
        self._write(
            status="refused" if failure.code == REFUSED else "failed",
            exit_code=failure.code,
            problems=failure.problems,
            ended=time.time(),
        )

    def _write(self, **changes: object) -> None:
        if (store := self._store) is None:
            return
        self._record = replace(self._record, decisions=self.decisions, **changes)
        try:
            if self._id is None:
                self._create(store)
            else:
                store.update("runs", self._id, RunRecord, lambda old: replace(old, **changes))
        except (OSError, Failure) as error:
            cause = describe(error) if isinstance(error, OSError) else str(error)
            fix = f"check the free space and the permissions of {store.path}/runs"
            self.warnings = (Problem("this run was not recorded", cause, fix, level="warning"),)

    def _create(self, store: Store) -> None:
        tasks = {self.task.name: self.task.table} if self.task else {}
        text = tomli_w.dumps({"tasks": tasks}).encode()
        seconds, fraction = divmod(self._record.started, 1)
        stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(seconds))
        run_id = f"{stamp}-{int(fraction * 0x100000):05x}{os.urandom(2).hex()}"
        with store.draft("runs", run_id) as entry:
            nofollow.create_file(entry, SNAPSHOT, text)
            write_record(entry, replace(self._record, snapshot=_measure(text)))
        self._id = run_id
        store.sweep("runs")
        _prune(store)


def _measure(text: bytes) -> Snapshot:
    return Snapshot(len(text), hashlib.sha256(text).hexdigest())


def is_running(record: RunRecord) -> bool:
    return record.status == "running" and is_alive(record.recorder)


def _prune(store: Store) -> None:
    ids = store.names("runs")
    # Ids sort by time.
    for run_id in ids[:-KEPT]:
        with suppress(OSError, Failure):  # A damaged record stays, for its owner to look at.
            if not is_running(store.read("runs", run_id, RunRecord)):
                store.delete("runs", run_id)


def read_snapshot(store: Store, run_id: str, record: RunRecord) -> str:
    with closing(store.open_entry("runs", run_id)) as entry:
        text = store.read_file(entry, "runs", run_id, SNAPSHOT)
    if _measure(text) != record.snapshot:
        cause = "its size or SHA-256 is not the one recorded, so it has changed since the run"
        raise store.damaged(cause, "runs", run_id, SNAPSHOT)
    return text.decode(errors="replace")
