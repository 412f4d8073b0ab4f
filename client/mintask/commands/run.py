"""`mintask run` and `mintask shell`."""

import os
from collections.abc import Sequence

from mintask.commands import launch
from mintask.gate.case import Case
from mintask.gate.judgement import Judgement
from mintask.transport import daemon, signals, streams
from mintask.ui import console, refusals
from mintask_shared.protocol import wire
from mintask_shared.state.store import Store
from mintask_shared.tasks import arguments
from mintask_shared.tasks.options import Options
from mintask_shared.tasks.task import Task


def run_task(name: str, words: Sequence[str], flags: Options) -> int:
    task_file = launch.find_project(flags)
    task = task_file.task(name)
    words = launch.task_words(task, words, flags)
    console.say(*task_file.warnings, *task.warnings)
    if flags.help:
        console.out(arguments.help_text(task))
        return 0
    bound = arguments.bind(task, words)
    case = Case.of_task(task, task_file)
    judgement = launch.approve_or_record(case, flags, task)
    if task.action == "echo":
        record = launch.recorder("host", case.project, task)
        record.decisions = refusals.reasons(judgement)
        record.exited(0)
        console.out(arguments.echo_text(task, bound))
        console.say(*record.warnings)
        return 0
    code = _in_a_box(judgement, flags, task, words, shell=False)
    launch.explain_exit(code, task, judgement, words)
    return code


def shell(flags: Options, task_name: str | None) -> int:
    task_file = launch.find_project(flags)
    task = None if task_name is None else task_file.task(task_name)
    console.say(*task_file.warnings, *(task.warnings if task else ()))
    case = Case.of_shell(task_file.root)
    if task:
        case = Case.of_task(task, task_file, shell=True)
    judgement = launch.approve_or_record(case, flags, task, shell=True)
    code = _in_a_box(judgement, flags, task, (), shell=True)
    launch.explain_exit(code, None, judgement, ())
    return code


def _in_a_box(
    judgement: Judgement, flags: Options, task: Task | None, words: Sequence[str], shell: bool
) -> int:
    git = next((d for d in judgement.on("repository") if not d.ask.read_only), None)
    request = wire.Run(
        project=judgement.case.project,
        home=judgement.rules.home,
        task=task.name if task else None,
        verdict=judgement.verdict(),
        words=tuple(map(os.fsencode, words)),
        shell=shell,
        variables=judgement.variables(),
        caller=launch.caller(judgement, flags, task),
        repository=git.ask.key if git and git.outcome == "allowed" else None,
        guard_git=judgement.rules.guard_git,
    )
    stdio = _stdio(interactive=shell or bool(task and task.interactive))
    with daemon.connect(Store()) as link:
        link.send(request, stdio.fds)
        try:
            with signals.forwarded(link.socket, stdio.leave, stdio.enter):
                stdio.start()
                outcome: wire.Outcome = link.receive()
            stdio.finish()
        finally:
            stdio.leave()
    console.out(outcome.output)
    console.say(*outcome.problems)
    signals.die_if_interrupted(outcome.code, stdio.saw_ctrl_c)
    return outcome.code


def _stdio(interactive: bool) -> streams.Pipes:
    if streams.wants_terminal(interactive):
        from mintask.transport.terminal import Terminal

        return Terminal()
    return streams.Pipes()
