"""The gate. Each function takes what was asked and what was seen, and returns a Decision."""

from collections.abc import Callable, Container

from msgspec.structs import replace

from mintask.gate.decision import Cause, Decision, Form, Outcome
from mintask.gate.survey import Finding, Sight
from mintask.policy.patterns import ANY_DEPTH
from mintask.policy.rules import Rules
from mintask.policy.schema import Rule
from mintask_shared.base import paths
from mintask_shared.fs import keys
from mintask_shared.fs.protected import Protected, holds_home
from mintask_shared.tasks.task import Variable

Walk = Callable[[Sight], Finding | None]


def refuse(
    asked: Decision, cause: Cause, found: str = "", detail: str = "", rule: Rule | None = None
) -> Decision:
    return replace(asked, outcome="refused", cause=cause, found=found, detail=detail, rule=rule)


def check_key(asked: Decision, clash: str | None) -> Decision | None:
    """Step 1."""
    if fault := keys.key_fault(asked.key):
        return refuse(asked, "bad-key", detail=fault)
    if clash:
        return refuse(asked, "clash", detail=clash)
    return None


def decide_path(
    asked: Decision, sight: Sight, rules: Rules, protected: Protected, walk: Walk
) -> Decision:
    """Steps 2 to 7. An undecided path takes them all, so no rule is suggested that cannot help."""
    decided = by_rules(asked, sight, rules)
    if decided.outcome in ("refused", "ignored"):
        return decided
    return (
        check_protected(decided, protected)
        or _check_kind(decided, sight)
        or _check_reach(decided, rules)
        or _check_entries(decided, sight, rules, walk)
        or decided
    )


def decide_in_session_home(asked: Decision, rules: Rules) -> Decision:
    """In a session a ~/ key names nothing of the host's, so it is judged as it is written."""
    decided = by_rules(asked, Sight(keys.expand(asked.key, rules.home)), rules)
    if decided.outcome in ("refused", "ignored"):
        return decided
    return _check_reach(decided, rules) or decided


def by_rules(asked: Decision, sight: Sight, rules: Rules) -> Decision:
    """Steps 2 and 3."""
    forms = tuple(Form(path, rules.for_path(path, asked.read_only)) for path in sight.forms)
    decided = _by_forms(replace(asked, links=sight.links, resolved=sight.resolved), forms)
    if sight.fault and decided.outcome != "refused":
        return refuse(decided, "unfollowable", detail=sight.fault)
    return decided


def _by_forms(asked: Decision, forms: tuple[Form, ...]) -> Decision:
    asked = replace(asked, forms=forms, cause="rules")
    strongest_first: tuple[tuple[str, Outcome], ...] = (("deny", "refused"), ("ignore", "ignored"))
    for kind, outcome in strongest_first:
        for form in forms:
            if form.rule and form.rule.kind == kind:
                return replace(asked, outcome=outcome, rule=form.rule, found=form.name)
    return replace(asked, outcome="undecided" if asked.undecided_forms else "allowed")


def check_protected(decided: Decision, protected: Protected) -> Decision | None:
    """Step 4."""
    for form in decided.forms:
        if reason := protected.reason(form.name, writable=not decided.read_only):
            return refuse(decided, "protected", form.name, reason)
    return None


def _check_kind(decided: Decision, sight: Sight) -> Decision | None:
    """Step 5."""
    if sight.kind == "missing":
        return refuse(decided, "missing", sight.forms[-1]) if decided.read_only else None
    if sight.kind != ("file" if decided.is_file else "folder"):
        return refuse(decided, "wrong-kind", sight.forms[-1], sight.kind)
    return None


def _check_reach(decided: Decision, rules: Rules) -> Decision | None:
    """Step 6. A task could create, or rename something to, a denied path that is not there yet."""
    if decided.is_file or decided.read_only:
        return None
    for form in decided.forms:
        if pattern := rules.deny.after(form.name).alive:
            cause: Cause = "reach-everywhere" if pattern.segments[0] is ANY_DEPTH else "reach"
            return refuse(decided, cause, form.name, rule=pattern.rule)
    return None


def _check_entries(decided: Decision, sight: Sight, rules: Rules, walk: Walk) -> Decision | None:
    """Step 7."""
    if sight.kind == "folder" and rules.deny.patterns and (finding := walk(sight)):
        return refuse(decided, finding.cause, finding.entry, finding.detail, finding.rule)
    return None


def decide_unwalked(asked: Decision, sight: Sight, rules: Rules, protected: Protected) -> Decision:
    """The project and [box] paths need no allow and get no walk, so less may lie in them."""
    decided = by_rules(asked, sight, rules)
    if decided.outcome == "refused":
        return decided
    forms = tuple(Form(path, None) for path in sight.forms)
    decided = replace(asked, forms=forms, links=sight.links, resolved=sight.resolved)
    for path in sight.forms:
        if holds_home(path, rules.homes):
            return refuse(decided, "holds-home", path)
        for prefix, rule in rules.deny_prefixes():
            if paths.within(prefix, path):
                return refuse(decided, "holds-denied", prefix, rule=rule)
    return check_protected(decided, protected) or _check_kind(decided, sight) or decided


def decide_box_path(
    asked: Decision, sight: Sight, project: str, rules: Rules, protected: Protected
) -> Decision:
    if sight.kind in ("missing", "under-a-file"):
        return replace(asked, outcome="ignored", cause="missing", found=sight.declared)
    # This path needs no allow, so a link that the project controls must not choose its source.
    for link in sight.links:
        if paths.within(link.path, project) and not paths.within(sight.forms[-1], project):
            return refuse(asked, "project-link", link.path, link.target)
    return decide_unwalked(replace(asked, is_file=sight.kind == "file"), sight, rules, protected)


def decide_variable(variable: Variable, rules: Rules, are_set: Container[str]) -> Decision:
    asked = Decision(
        "variable", variable.name, inherit=variable.inherit, written_at=variable.written_at
    )
    decided = _by_forms(asked, (Form(variable.name, rules.for_name(variable.name)),))
    if decided.outcome == "undecided" and not variable.inherit:
        return asked
    if decided.outcome == "allowed" and variable.value is None and variable.name not in are_set:
        return refuse(decided, "unset")
    return decided
