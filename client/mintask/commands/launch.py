"""The steps that `run`, `shell` and `session run` share, up to the request."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mintask.commands.places import project_root as project_root
from mintask.commands.places import working_folder
from mintask.gate.case import Case
from mintask.gate.judgement import Judgement
from mintask.ui import console, hints, refusals
from mintask.ui.approval import Refusal, approve
from mintask_shared.base import paths, places
from mintask_shared.base.errors import USAGE, Failure
from mintask_shared.base.modes import NetworkMode
from mintask_shared.protocol import wire
from mintask_shared.state.records import Lane
from mintask_shared.state.store import Store
from mintask_shared.tasks import arguments, project
from mintask_shared.tasks.options import Options
from mintask_shared.tasks.task import Task
from mintask_shared.tasks.taskfile import TaskFile

if TYPE_CHECKING:
    from mintask_shared.state.runlog import Recorder


def find_project(flags: Options) -> TaskFile:
    if task_file := project.read_at(root := project_root(flags)):
        return task_file
    raise project.no_task_file(root)


def task_words(task: Task, words: Sequence[str], flags: Options) -> list[str]:
    """The task's own words, with the last of mintask's flags taken out."""
    used = flags.directory
    left = arguments.take_options(task, words, flags)
    if flags.directory != used:
        cause = "it follows a flag of the task's, and the task was looked up without it"
        raise Failure.of(USAGE, "-C comes too late", cause, "put it before the task's name")
    return left


def recorder(
    lane: Lane, root: str, task: Task | None, session: str | None = None, shell: bool = False
) -> "Recorder":
    from mintask_shared.state.runlog import Recorder  # The daemon records a run that reaches it.

    made = Recorder(Store(), lane, root, task.name if task else None, session, shell)
    made.task = task
    return made


def approve_or_record(
    case: Case, flags: Options, task: Task | None, session: str | None = None, shell: bool = False
) -> Judgement:
    try:
        return approve(case, flags)
    except Refusal as refusal:
        record = recorder("session" if session else "host", case.project, task, session, shell)
        record.decisions = refusal.reasons
        record.stopped_by(refusal.told)
        console.say(*record.warnings)
        raise


def caller(judgement: Judgement, flags: Options, task: Task | None) -> wire.Caller:
    here, root = working_folder(flags), judgement.case.project
    umask = os.umask(0o077)
    os.umask(umask)
    return wire.Caller(
        environment=judgement.environment(),
        network=not flags.no_network
        and (task is None or task.network.mode is not NetworkMode.NONE),
        folder=os.fsencode("/".join(paths.below(here, root))) if paths.within(here, root) else b"",
        umask=umask,
        bwrap=places.chosen_program("bwrap"),
        reasons=refusals.reasons(judgement),
    )


def explain_exit(code: int, task: Task | None, judgement: Judgement, words: Sequence[str]) -> None:
    """After a failure, say what the box lacked that the host has."""
    attempt = hints.Attempt(judgement, task, words if task else None, judgement.case.project)
    hints.after_run(attempt, wire.Outcome(code))
