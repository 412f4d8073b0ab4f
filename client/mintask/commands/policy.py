"""`mintask policy explain`, and `allow`, `ignore` and `deny`."""

import os
from collections.abc import Sequence
from functools import partial

from mintask import console, gate, launch, policy, policy_edit, refusals, snippet, survey
from mintask.decision import Decision
from mintask.judgement import Case, judge, off_limits
from mintask.policy import Rule
from mintask.rules import Rules
from mintask_shared import keys, places
from mintask_shared.errors import INVALID, REFUSED, USAGE, Failure, Problem
from mintask_shared.options import Options
from mintask_shared.task import Patch, Variable
from mintask_shared.taskfile import is_variable_name
from mintask_shared.text import printable


def _key(path: str, flags: Options) -> str:
    """A path as the user typed it, as a key."""
    key = policy.as_key(path)
    if (path and not key.startswith(("/", "~"))) or {".", ".."} & set(key.split("/")):
        key = os.path.normpath(os.path.join(launch.working_folder(flags), os.path.expanduser(key)))
    fault = keys.key_fault(key) or (None if keys.is_utf8(key) else "a key must be UTF-8")
    if fault:
        raise Failure.of(
            USAGE, f'"{path}" is not a path that a task could ask for', fault, "correct it"
        )
    return key


def explain(flags: Options, path: str, write: bool) -> int:
    key, root = _key(path, flags), launch.project_root(flags)
    sight = survey.look(keys.expand(key, places.home()))
    patch = Patch(key, is_file=sight.kind == "file", read_only=not write)
    case = Case(title="", project=root or "/", patches=[patch], gets_a_box=False)
    judgement = judge(case, policy.load(places.policy_file()))
    decision, rules = judgement.decisions[-1], judgement.rules

    lines = [printable(decision.declaration) + "\n"]
    for label, form in zip(("path", "leads to"), sight.forms, strict=False):
        lines.append(f"  {label:>8}: {printable(form)}\n")
        met = [f"{rule} ({rules.policy.where(rule)})" for rule in rules.met_by(form)]
        lines += [console.prose(text, "     meets: ", fd=1) for text in met or ["no rule"]]
    wording = refusals.word(decision, rules)
    lines.append(console.prose(f"{decision.outcome}: {wording.cause}", "   outcome: ", fd=1))
    if wording.fix and not wording.command:
        lines.append(console.prose(wording.fix, "      next: ", fd=1))
    if decision.outcome == "undecided":
        lines.append(f"      next: {snippet.allow_commands([decision])[0]}\n")
    console.out("".join(lines))
    return 0


def _record(
    kind: str,
    flags: Options,
    paths: Sequence[str],
    project: bool,
    var: bool,
    read_only: bool,
    as_written: bool,
) -> int:
    if read_only and (kind != "allow" or var):
        cause = "only a path's allow depends on the mode"
        raise Failure.of(USAGE, "--read-only does not apply here", cause, "leave it out")
    loaded, home = policy.load(places.policy_file()), places.home()
    root = launch.find_project(flags).root if project else None
    rules = Rules(loaded, home, root)
    table = loaded.project_key(root, home) if root else None

    new: list[Rule] = []
    refused = []
    for path in paths:
        decision = (
            _name(path, rules) if var else _path(_key(path, flags), read_only, as_written, rules)
        )
        if (
            kind == "allow"
            and not var
            and not as_written
            and decision.outcome in ("allowed", "undecided")
        ):
            decision = gate.check_protected(decision, off_limits(loaded, home)) or decision
        cause = refusals.word(decision, rules).cause
        if _is_settled(decision, kind):
            console.out(console.prose(f"Nothing to add for {path}: {cause}", fd=1))
        elif kind != "deny" and decision.outcome in ("refused", "ignored"):
            fix = "no new rule would change that; see `mintask policy explain`"
            refused.append(Problem(f"cannot {kind} {path}", cause, fix, level="refused"))
        else:
            new += snippet.least_rules(decision, kind, rules, table)
            _warn_of_wildcards(path, decision)
    if refused:
        raise Failure(REFUSED, *refused)
    if new:
        if not policy_edit.save_or_show(loaded, new):
            return INVALID
        console.out(policy_edit.receipt(loaded.path, new, fd=1))
    return 0


def _name(name: str, rules: Rules) -> Decision:
    if not is_variable_name(name):
        cause = "a variable's name is printable, and has no = or space"
        raise Failure.of(USAGE, f'"{name}" is not a variable', cause, "correct it")
    return gate.decide_variable(Variable(name, inherit=True, value=""), rules, ())


def _path(key: str, read_only: bool, as_written: bool, rules: Rules) -> Decision:
    path = keys.expand(key, rules.home)
    sight = survey.Sight(path) if as_written else survey.look(path)
    return gate.by_rules(Decision("patch", key, read_only=read_only), sight, rules)


def _is_settled(decision: Decision, kind: str) -> bool:
    if kind == "allow":
        return decision.outcome == "allowed"
    return decision.rule is not None and decision.rule.kind == kind


def _warn_of_wildcards(path: str, decision: Decision) -> None:
    if "*" in path and not os.path.lexists(decision.forms[0].name):
        cause = "this command records one name exactly, so its * is no wildcard"
        fix = f"to use a pattern, write it in {places.policy_file()}"
        console.say(Problem(path, cause, fix, level="warning"))


allow = partial(_record, "allow")
ignore = partial(_record, "ignore")
deny = partial(_record, "deny")
