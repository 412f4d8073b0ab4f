"""`mintask policy check`: errors, and rules that can never take effect."""

import os
from collections.abc import Iterator

from mintask.gate import steps, survey
from mintask.gate.decision import Decision
from mintask.gate.judgement import off_limits
from mintask.policy import patterns, schema
from mintask.policy.matcher import Matcher, Pattern
from mintask.policy.rules import Rules
from mintask.policy.schema import Policy, Rule
from mintask.ui import console, refusals
from mintask_shared.base import paths, places
from mintask_shared.base.errors import Problem
from mintask_shared.fs import keys
from mintask_shared.fs.protected import Protected
from mintask_shared.tasks.options import Options
from mintask_shared.tasks.taskfile import is_variable_name


def check_policy(flags: Options) -> int:
    loaded = schema.load(places.policy_file())
    warnings = warnings_about(loaded, places.home())
    console.say(*warnings)
    if loaded.document is None:
        console.out(f"There is no policy at {loaded.path}; `mintask policy init` starts one.\n")
    else:
        count = sum(len(section.rules) for section in loaded.sections)
        console.out(f"{loaded.path} is valid. Rules: {count}. Warnings: {len(warnings)}.\n")
    return 0


def warnings_about(loaded: Policy, home: str) -> list[Problem]:
    """Compiles every section, so this raises for any error in the policy."""
    protected = off_limits(loaded, home)
    found = []
    for section in loaded.sections:
        root = section.project and schema.folder_of(section.project, home)
        rules = Rules(loaded, home, root)
        causes = dict(_idle_rules(rules, protected))
        seen = set()
        for rule in section.rules:
            if (rule.key, rule.text) in seen:
                causes[rule] = "it is listed twice"
            elif root and not os.path.isdir(root):
                causes[rule] = f"its project, {root}, does not exist"
            seen.add((rule.key, rule.text))
            if rule in causes:
                cause = f"it can never take effect: {causes[rule]}"
                found.append(loaded.problem(rule, cause, "remove or correct it", "warning"))
    return found


def _idle_rules(rules: Rules, protected: Protected) -> Iterator[tuple[Rule, str]]:
    for by_strength in (rules.paths, rules.names):
        stronger: list[Matcher] = []
        for matcher in by_strength.values():
            causes: dict[Rule, list[str | None]] = {}
            for pattern in matcher.patterns:
                cause = _why_idle(pattern, stronger, rules, protected)
                causes.setdefault(pattern.rule, []).append(cause)
            yield from ((rule, str(each[0])) for rule, each in causes.items() if all(each))
            stronger.append(matcher)

    for rule in rules.listed("box", "inherit"):
        if not is_variable_name(rule.text) or "*" in rule.text:
            yield rule, "[box] inherit takes exact names"
        elif deny := rules.names["deny"].start.step(rule.text).matched:
            yield rule, f"{deny} outranks it"
    for rule in rules.listed("box", "read_only"):
        sight = survey.look(keys.expand(rule.text, rules.home))
        asked = Decision("box", rule.text, is_file=sight.kind == "file", read_only=True)
        decided = steps.decide_unwalked(asked, sight, rules, protected)
        if decided.outcome == "refused" and sight.kind != "missing":
            yield rule, f"it gets every run refused, because {refusals.word(decided, rules).cause}"
        elif sight.kind == "missing" and "*" in rule.text:
            yield rule, "[box] read_only takes exact paths"


def _why_idle(
    pattern: Pattern, stronger: list[Matcher], rules: Rules, protected: Protected
) -> str | None:
    for matcher in stronger:
        if rule := matcher.covers(pattern.segments):
            return f"{rule} outranks it, and matches all that it does"
    if pattern.rule.table == "vars" or not pattern.rule.kind.startswith("allow"):
        return None
    prefix = patterns.fixed_prefix(pattern.segments)
    path = paths.join(prefix)
    # With a wildcard after it, what counts is whether all beneath the prefix is protected too.
    is_exact = len(prefix) == len(pattern.segments)
    if reason := protected.reason(path if is_exact else os.path.join(path, "*"), writable=False):
        return f"{path} is protected, as {reason}"
    return None
