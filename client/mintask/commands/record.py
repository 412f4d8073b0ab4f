"""`mintask policy allow`, `ignore` and `deny`."""

import os
from collections.abc import Iterator, Sequence
from functools import partial

from mintask.commands import launch
from mintask.commands.typed_path import key_for, trial
from mintask.gate import steps, survey
from mintask.gate.decision import Decision
from mintask.gate.judgement import Judgement, off_limits
from mintask.policy import editing, schema
from mintask.policy.rules import Rules
from mintask.ui import console, refusals, snippet
from mintask_shared.base import places
from mintask_shared.base.errors import INVALID, REFUSED, USAGE, Failure, Problem
from mintask_shared.fs import keys
from mintask_shared.tasks.options import Options
from mintask_shared.tasks.task import Variable
from mintask_shared.tasks.taskfile import VARIABLE_NAME_RULE, is_variable_name

_OUTCOME_OF = {"allow": "allowed", "ignore": "ignored", "deny": "refused"}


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
    loaded, home = schema.load(places.policy_file()), places.home()
    root = launch.find_project(flags).root if project else None
    rules = Rules(loaded, home, root)
    if var:
        decisions = [_name(name, rules) for name in paths]
    else:
        asked = [Decision("patch", key_for(path, flags), read_only=read_only) for path in paths]
        decisions = [_path(one, kind, as_written, rules) for one in asked]

    unsettled = [d for d in decisions if not _is_settled(d, kind, rules)]
    hopeless = [d for d in unsettled if kind != "deny" and d.outcome in ("refused", "ignored")]
    if hopeless:
        raise Failure(REFUSED, *(_cannot(kind, decision, rules) for decision in hopeless))
    table = loaded.project_key(root, home) if root else None
    least = (rule for d in unsettled for rule in snippet.least_rules(d, kind, rules, table))
    if new := list(dict.fromkeys(least)):
        if not editing.save_or_show(loaded, new):
            return INVALID
        console.out(editing.receipt(loaded.path, new, fd=1))
    for path, decision in zip(paths, decisions, strict=True):
        if decision in unsettled and not as_written:
            console.say(*_surprises(path, decision, kind, flags))
    return 0


def _name(name: str, rules: Rules) -> Decision:
    if not is_variable_name(name):
        raise Failure.of(USAGE, f'"{name}" is not a variable', VARIABLE_NAME_RULE, "correct it")
    return steps.decide_variable(Variable(name, inherit=True, value=""), rules, ())


def _path(asked: Decision, kind: str, as_written: bool, rules: Rules) -> Decision:
    path = keys.expand(asked.key, rules.home)
    # One form is enough to ignore or deny a path, and a deny counts where it resolves anyway.
    if as_written or kind != "allow":
        return steps.by_rules(asked, survey.Sight(path), rules)
    decided = steps.by_rules(asked, survey.look(path), rules)
    if decided.outcome in ("refused", "ignored"):
        return decided
    return steps.check_protected(decided, off_limits(rules.policy, rules.home)) or decided


def _is_settled(decision: Decision, kind: str, rules: Rules) -> bool:
    if decision.outcome != _OUTCOME_OF[kind]:
        return False
    cause = refusals.word(decision, rules).cause
    console.out(console.prose(f"Nothing to add for {decision.key}: {cause}", fd=1))
    return True


def _cannot(kind: str, decision: Decision, rules: Rules) -> Problem:
    cause = refusals.word(decision, rules).cause
    fix = "no new rule would change that; see `mintask policy explain`"
    return Problem(f"cannot {kind} {decision.key}", cause, fix, level="refused")


def _surprises(path: str, recorded: Decision, kind: str, flags: Options) -> Iterator[Problem]:
    """Ways in which a rule that was just saved may not do what was meant."""
    exists = recorded.role == "patch" and os.path.lexists(recorded.forms[0].name)
    if not exists and not set("*?[{").isdisjoint(path):
        cause = "this command records one name exactly, so it has no wildcards"
        yield Problem(path, cause, "write patterns in the policy itself", level="warning")
    if recorded.role == "variable":
        return
    if not exists and path.isupper() and path.isidentifier():
        yield Problem(path, "it was taken for a path", "add --var for a variable", level="warning")
    if kind == "allow" and exists:
        yield from _if_refused(trial(recorded.key, recorded.read_only, flags), ["patch"], "still")
    if kind == "deny":
        roles = ["box", "project"] if launch.project_root(flags) else ["box"]
        yield from _if_refused(trial(recorded.key, True, flags), roles, "now")


def _if_refused(judgement: Judgement, roles: Sequence[str], when: str) -> Iterator[Problem]:
    for decision in judgement.stopped_by("refused"):
        if decision.role in roles:
            wording = refusals.word(decision, judgement.rules)
            subject = f"{decision.declaration} would {when} be refused"
            yield Problem(subject, wording.cause, wording.fix, level="warning")


allow = partial(_record, "allow")
ignore = partial(_record, "ignore")
deny = partial(_record, "deny")
