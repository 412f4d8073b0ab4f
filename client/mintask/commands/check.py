"""`mintask check`: the gate's decisions, with nothing run, asked or created."""

from collections.abc import Sequence

from msgspec import Struct

from mintask.commands import launch
from mintask.gate import survey
from mintask.gate.decision import Decision
from mintask.gate.judgement import Case, Judgement, judge
from mintask.policy import schema
from mintask.policy.rules import Rules
from mintask.ui import console, refusals, snippet
from mintask_shared.base import paths, places
from mintask_shared.base.errors import INVALID, REFUSED, USAGE, Failure, Problem
from mintask_shared.base.report import paint
from mintask_shared.base.text import printable
from mintask_shared.tasks.options import Options
from mintask_shared.tasks.taskfile import TaskFile

_MOST_LISTED = 20
_COLOURS = {"allowed": "32", "ignored": "36", "undecided": "1;33", "refused": "1;31"}


class _Checked(Struct, frozen=True):
    name: str | None  # None stands for the [session] table.
    judgement: Judgement | None = None
    failure: Failure | None = None

    @property
    def code(self) -> int:
        if self.judgement is None:
            return self.failure.code if self.failure else 0
        return REFUSED if any(d.stops_the_run for d in self.judgement.decisions) else 0


def check(flags: Options, tasks: Sequence[str], json: bool) -> int:
    task_file = launch.find_project(flags)
    loaded = schema.load(places.policy_file())
    rules = Rules(loaded, places.home(), task_file.root)
    console.say(*task_file.warnings)
    names: list[str | None] = list(dict.fromkeys(tasks)) or [*task_file.names]
    if not tasks and task_file.document.root.each("session"):
        names.append(None)
    results = [_check_one(name, task_file, loaded) for name in names]
    project = survey.look(task_file.root)
    findings = (
        list(survey.walk(project, rules.deny, rules.walk_limit, follow_links=False))
        if rules.deny.patterns
        else []
    )

    codes = {result.code for result in results}
    code = INVALID if INVALID in codes else max(codes, default=0)
    if json:
        console.out_json(_as_json(task_file.root, results, findings, code))
    else:
        console.out("".join(map(_describe, results)) + _own_files(findings, task_file.root))
    console.say(*(p for result in results if result.failure for p in result.failure.problems))
    return code


def _check_one(name: str | None, task_file: TaskFile, loaded: schema.Policy) -> _Checked:
    root, document = task_file.root, task_file.document
    try:
        if name is None:
            setup = task_file.session()
            console.say(*setup.warnings)
            return _Checked(name, judge(Case.of_setup(setup, root, document), loaded))
        task = task_file.task(name)
        console.say(*task.warnings)
        return _Checked(name, judge(Case.of_task(task, root, document, in_session=False), loaded))
    except Failure as failure:
        if failure.code == USAGE:
            raise
        return _Checked(name, failure=failure)


def _shown(judgement: Judgement) -> list[Decision]:
    """The declarations, and anything else that needed a rule or stands in the way."""
    return [
        d
        for d in judgement.decisions
        if d.role in ("patch", "seed", "variable", "repository") or d.stops_the_run
    ]


def _describe(result: _Checked) -> str:
    title = "[session]" if result.name is None else printable(result.name)
    state = {0: "would run", REFUSED: "would be refused"}.get(result.code, "cannot be checked")
    lines = [f"{title}: {state}\n"]
    if judgement := result.judgement:
        margin = " " * 13
        for decision in _shown(judgement):
            label = paint(
                f"{decision.outcome:<9}", _COLOURS[decision.outcome], console.has_colour(1)
            )
            wording = refusals.word(decision, judgement.rules)
            lines.append(f"  {label}  {printable(decision.declaration)}\n")
            lines += [console.prose(t, margin, fd=1) for t in (wording.cause, wording.fix) if t]
            commands = list(wording.to_copy)
            if decision.outcome == "undecided":
                commands = snippet.allow_commands([decision], judgement.rules)
            lines += [f"{margin}{command}\n" for command in commands]
    return "".join(lines)


def _own_files(findings: Sequence[survey.Finding], root: str) -> str:
    denied = [finding for finding in findings if finding.rule]
    text = ""
    if denied:
        title = "A deny rule names these files of the project's own. A box does see them:"
        text = "\n" + console.prose(title, fd=1)
        for finding in denied[:_MOST_LISTED]:
            text += (
                printable(f"  {'/'.join(paths.below(finding.entry, root))}  ({finding.rule})")
                + "\n"
            )
        if len(denied) > _MOST_LISTED:
            text += f"  and {len(denied) - _MOST_LISTED:,} more; --json lists them all\n"
    if len(denied) < len(findings):
        note = "Some of the project is unreadable, or past walk_limit, and was not searched."
        text += "\n" + console.prose(note, fd=1)
    return text


def _as_json(
    root: str, results: Sequence[_Checked], findings: Sequence[survey.Finding], code: int
) -> dict[str, object]:
    def entry(result: _Checked) -> dict[str, object]:
        judgement = result.judgement
        problems: Sequence[Problem] = result.failure.problems if result.failure else ()
        return {
            "name": result.name,
            "ok": result.code == 0,
            "decisions": [_decision(d, judgement.rules) for d in _shown(judgement)]
            if judgement
            else [],
            "problems": problems,
        }

    return {
        "project": root,
        "ok": code == 0,
        "tasks": [entry(result) for result in results],
        "denied_project_files": [
            {"path": f.entry, "rule": f.rule.text} for f in findings if f.rule
        ],
        "project_fully_searched": all(finding.rule for finding in findings),
    }


def _decision(decision: Decision, rules: Rules) -> dict[str, object]:
    return {
        "declaration": decision.declaration,
        "role": decision.role,
        "key": decision.key,
        "is_file": decision.is_file,
        "read_only": decision.read_only,
        "outcome": decision.outcome,
        "cause": decision.cause,
        "why": refusals.word(decision, rules).cause,
        "forms": [form.name for form in decision.forms],
        "rules": [{"kind": r.kind, "text": r.text, "project": r.project} for r in decision.rules],
    }
