"""`mintask session …`"""

import os
import shlex
from collections.abc import Sequence

from mintask.commands import launch
from mintask.gate import repository
from mintask.gate.case import Case
from mintask.gate.judgement import Judgement
from mintask.transport import daemon, ssh, streams
from mintask.ui import console
from mintask.ui.approval import approve, why_nobody_can_answer
from mintask_shared.base.errors import INVALID, REFUSED, USAGE, Failure
from mintask_shared.base.text import columns
from mintask_shared.protocol import wire
from mintask_shared.state.records import SessionRecord
from mintask_shared.state.store import Store
from mintask_shared.tasks import arguments, project
from mintask_shared.tasks.options import Options
from mintask_shared.tasks.task import Task


def _record(name: str) -> SessionRecord:
    return Store().read("sessions", name, SessionRecord)


def create(flags: Options, name: str) -> int:
    Store().check_free(name)
    task_file = launch.find_project(flags)
    console.say(*task_file.warnings)
    case = Case.of_setup(task_file.root, task_file)
    judgement = launch.approve_or_record(case, flags, None, name)
    home = judgement.rules.home
    _copy(wire.CreateSession(name, case.project, home, judgement.verdict(), judgement.variables()))
    if repository.pointed_to(case.project):
        console.remark("git will not work in it, as this project's repository is kept elsewhere")
    console.remark(f"created session {name}; enter it with: mintask session attach {name}")
    return 0


def sync(flags: Options, name: str) -> int:
    root = _record(name).project
    if not os.path.isdir(root):
        cause = f"{root}, which it was copied from, is gone"
        raise Failure.of(USAGE, f'session "{name}" cannot be synced', cause, "put the project back")
    approve(Case.of_setup(root, None), flags)
    _copy(wire.SyncSession(name))
    console.remark(f"copied {root} over the workspace of session {name}")
    return 0


def _copy(request: wire.Message) -> None:
    with daemon.connect(Store()) as link, console.Progress(even_in_a_log=True) as progress:
        link.send(request)
        while isinstance(news := link.receive(wire.Progress | wire.Outcome), wire.Progress):
            if progress.is_due():
                progress.show(f"copied {news.entries:,} entries, {news.size >> 20:,} MiB")
    if news.code:
        raise Failure(news.code, *news.problems)
    console.say(*news.problems)


def run_task(name: str, task_name: str, words: Sequence[str], flags: Options) -> int:
    root = _record(name).project
    # The session's copy is the box's to edit, so what the user is asked about is the host's.
    task_file = project.read_at(root)
    task = None
    case = Case.of_session(_record(name), title=f'task "{task_name}"')
    if task_file and task_name in task_file:
        task = task_file.task(task_name)
        words = launch.task_words(task, words, flags)
        console.say(*task_file.warnings, *task.warnings)
        case = Case.of_task(task, task_file, session=_record(name))
        if flags.help:
            console.out(arguments.help_text(task, name))
            return 0
    elif flags.help:
        words = ["--help", *words]
    judgement = launch.approve_or_record(case, flags, task, name)
    command = shlex.join([wire.RUN_COMMAND, task_name, *words])
    code = _over_ssh(name, command, judgement, flags, task)
    launch.explain_exit(code, task, judgement, words)
    return code


def execute(flags: Options, name: str, command: Sequence[str]) -> int:
    if not command:
        fix = f"put one after --, or get a shell with `mintask session attach {name}`"
        raise Failure.of(USAGE, "no command was given", "`session exec` runs one command", fix)
    return _enter(flags, name, "exec -- " + shlex.join(command))


def attach(flags: Options, name: str) -> int:
    return _enter(flags, name, None)


def _enter(flags: Options, name: str, command: str | None) -> int:
    case = Case.of_session(_record(name))
    return _over_ssh(name, command, launch.approve_or_record(case, flags, None, name), flags, None)


def _over_ssh(
    name: str, command: str | None, judgement: Judgement, flags: Options, task: Task | None
) -> int:
    terminal = streams.wants_terminal(command is None or bool(task and task.interactive))
    caller = launch.caller(judgement, flags, task)
    judged, variables = judgement.verdict(), judgement.variables()
    return ssh.run(Store(), name, command, judged, variables, caller, terminal)


def ssh_config(flags: Options, name: str) -> int:
    _record(name)
    lines = [f"    {key} {value}\n" for key, value in ssh.settings(Store(), name).items()]
    console.out(f"Host {wire.SSH_PREFIX}{name}\n" + "".join(lines))
    return 0


def destroy(flags: Options, name: str, force: bool) -> int:
    store = Store()
    os.close(store.open_entry("sessions", name))
    if not force and not _confirmed(flags, name):
        cause = "its workspace and home would be deleted, and nobody said yes to that"
        command = f"mintask session destroy {name} --force"
        raise Failure.of(REFUSED, f'session "{name}" was kept', cause, "if you are sure:", command)
    with daemon.connect(store) as link:
        link.ask(wire.DestroySession(name))
    console.remark(f"destroyed session {name}")
    return 0


def _confirmed(flags: Options, name: str) -> bool:
    from mintask.ui import prompt

    question = f'This deletes session "{name}" with its workspace and home, and ends its boxes.'
    return not why_nobody_can_answer(flags) and prompt.confirm(question)


def list_sessions(flags: Options, json: bool) -> int:
    store = Store()
    records, problems = store.read_all("sessions", SessionRecord)
    if json:
        console.out_json(
            [
                {
                    "name": name,
                    "project": record.project,
                    "workspace": f"{store.path}/sessions/{name}/workspace",
                    "created": record.created,
                    "synced": record.synced,
                }
                for name, record in records.items()
            ]
        )
    elif records:
        rows = [(name, console.when(r.synced), r.project) for name, r in records.items()]
        console.out(columns([("NAME", "COPIED", "PROJECT"), *rows]))
    elif not problems:
        console.remark("there are no sessions; make one with: mintask session create NAME")
    console.say(*problems)
    return INVALID if problems else 0
