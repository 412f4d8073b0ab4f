"""`mintask check`: the gate's decisions, with nothing run, asked or created."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from mintask.commands import scope
from mintask.commands.catalogue import Catalogue
from mintask.commands.places import project_root
from mintask.gate import denied
from mintask.gate.case import Case
from mintask.gate.denied import DeniedFiles
from mintask.gate.judging import Gate
from mintask.gate.secrets import Searches
from mintask.ui import checklist, console
from mintask.ui.approval import distinct, showing_walks
from mintask.ui.checklist import Checked, Checklist
from mintask_shared.base.errors import USAGE, Failure
from mintask_shared.tasks.options import Options


def check(flags: Options, tasks: Sequence[str], json: bool) -> int:
    root = project_root(flags)
    rules, catalogue = scope.rules_for(root), Catalogue(root)
    with showing_walks() as progress:
        whole = Gate(rules, progress)
        # The project is searched for secrets once, and not again for each task.
        any_box = _judged(None, whole, partial(Case.of_shell, root))
        gate = Gate(rules, progress, Searches(rules, ("patch", "seed")))
        checked = _tasks(catalogue, tasks, gate)
        command = None if tasks else _judged("exec", whole, partial(Case.of_command, root))
    is_fit = whole.project(root).cause != "holds-home"
    found = Checklist(
        root=root,
        tasks=[_within(any_box, each) for each in checked],
        any_box=any_box,
        command=command,
        is_about_exec=not tasks and catalogue.projects is None,
        denied=denied.in_project(root, rules) if is_fit else DeniedFiles({}, is_complete=False),
    )
    if json:
        console.out_json(checklist.as_json(found))
    else:
        console.out(checklist.as_text(found))
    failures = (each.failure for each in found.counted if each.failure)
    console.say(*distinct([problem for failure in failures for problem in failure.problems]))
    return found.code


def _tasks(catalogue: Catalogue, names: Sequence[str], gate: Gate) -> list[Checked]:
    named = list(dict.fromkeys(names))
    for file in {found[0]: None for n in named if (found := catalogue.find(n))} or catalogue.files:
        console.say(*file.warnings)
        file.afford(len(named or file.names))
    checked = [
        _judged(name, gate, partial(_case_of, name, catalogue)) for name in named or catalogue.names
    ]
    if not named and (file_ := catalogue.projects) and file_.has_session:
        checked.append(_judged(None, gate, partial(Case.of_setup, file_.root, file_)))
    return checked


def _case_of(name: str, catalogue: Catalogue) -> Case:
    step = catalogue.step(name)
    console.say(*step.task.warnings)
    return Case.of_task(step.task, step.file)


def _judged(name: str | None, gate: Gate, case: Callable[[], Case]) -> Checked:
    try:
        judgement = gate.judge(case())
    except Failure as failure:
        if failure.code == USAGE:
            raise
        return Checked(name, failure=failure)
    console.say(*judgement.warnings)
    return Checked(name, judgement)


def _within(any_box: Checked, task: Checked) -> Checked:
    """What stops every box of the project stops this task too."""
    needs_a_search = task.judgement and task.judgement.case.makes != "text"
    return replace(task, failure=any_box.failure) if needs_a_search else task
