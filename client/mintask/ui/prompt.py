"""Asks the user about each undecided declaration."""

import os
import termios

from mintask.gate import steps
from mintask.gate.decision import Decision
from mintask.gate.judgement import Judgement
from mintask.gate.survey import Sight
from mintask.policy import editing
from mintask.policy.rules import Rules
from mintask.policy.schema import Policy
from mintask.ui import console, snippet
from mintask_shared.base.errors import REFUSED, Failure
from mintask_shared.base.report import paint
from mintask_shared.base.text import printable

# Each answer's kind of rule, and whether that is saved.
_ANSWERS = {
    "y": ("allow", False),
    "p": ("allow", True),
    "a": ("allow", True),
    "s": ("ignore", False),
    "i": ("ignore", True),
    "d": ("deny", True),
}
_MENU = """\
  y  allow once     p  always allow, for this project    a  always allow
  s  skip once      i  always skip (ignore)              d  always deny
  n  abort, as Enter does
"""


def settle(judgement: Judgement) -> Policy:
    """The policy with the user's answers in it. Each lasting answer is saved as it is given."""
    rules, case = judgement.rules, judgement.case
    policy = rules.policy
    undecided = judgement.stopped_by("undecided")
    for number, decision in enumerate(undecided, 1):
        if number > 1 and _is_answered(
            decision, Rules(policy, rules.home, case.project, case.task_variables)
        ):
            continue
        count = f" ({number} of {len(undecided)})" if len(undecided) > 1 else ""
        answer = _ask(_question(decision, judgement), f"Your answer{count} [y/p/a/s/i/d/N]: ")
        if answer is None:
            fix = "run it again when you have decided; `mintask check` shows all that it asks for"
            raise Failure.of(REFUSED, decision.declaration, "you did not approve it", fix)
        kind, is_saved = _ANSWERS[answer]
        project = policy.project_key(case.project, rules.home) if answer == "p" else None
        new = snippet.least_rules(decision, kind, rules, project)
        if answer == "s":
            new = new[:1]  # The others may be another declaration's, which was not skipped.
        if is_saved and editing.save_or_show(rules.policy, new):
            console.err(editing.receipt(policy.path, new, fd=2))
        policy = policy.plus(new)
        if kind == "deny":
            fix = "the task cannot run while it asks for that"
            raise Failure.of(REFUSED, decision.declaration, f"you chose {new[0]}", fix)
    return policy


def _is_answered(decision: Decision, rules: Rules) -> bool:
    """Two declarations may lead to one place, so that one answer settles both."""
    if decision.role == "variable":
        return False
    sight = Sight(decision.forms[0].name, decision.resolved)
    return steps.by_rules(decision, sight, rules).outcome != "undecided"


def _wish(decision: Decision) -> str:
    if decision.role == "variable":
        return "a variable from your environment"
    thing = "a file" if decision.is_file else "a folder"
    if decision.role == "seed":
        return f"a copy of {thing} (read-only)"
    place = " of the session's home" if decision.resolved is None else ""
    return f"{thing}{place}, {'read-only' if decision.read_only else 'read-write'}"


def _question(decision: Decision, judgement: Judgement) -> str:
    rows = {"project": judgement.case.project, "declared": decision.declaration}
    if decision.role != "variable":
        rows |= zip(("path", "leads to"), (form.name for form in decision.forms), strict=False)
    # Every row is indented and escaped, so no name can pass for one of mintask's own lines.
    colour = console.has_colour()
    table = (f"  {label:>8}  {paint(printable(v), '1', colour)}\n" for label, v in rows.items())
    heading = console.prose(f"mintask: {judgement.case.title} asks for {_wish(decision)}")
    return f"\n{heading}{''.join(table)}\n{_MENU}"


def _ask(question: str, cue: str) -> str | None:
    """One of the answers, or None to abort."""
    # What was typed ahead was not an answer to this question.
    termios.tcflush(0, termios.TCIFLUSH)
    console.err(question)
    while True:
        answer = read_line(cue)
        if answer in ("", "n", "no"):
            return None
        if answer == "yes" or answer in _ANSWERS:
            return answer[0]
        console.err("Type one of those letters, then Enter.\n")


def read_line(cue: str) -> str:
    """A line in lower case, which is empty at the end of input."""
    console.err(cue)
    line = b""
    while not line.endswith((b"\n", b"\r")):
        if not (byte := os.read(0, 1)):
            console.err("\n")
            return ""
        line += byte
    return line.decode(errors="replace").strip().lower()


def confirm(question: str) -> bool:
    termios.tcflush(0, termios.TCIFLUSH)
    console.err(console.prose(question))
    return read_line("Go on? [y/N]: ") in ("y", "yes")
