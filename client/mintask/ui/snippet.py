"""The least rules that settle a decision, as TOML to paste and as commands to run."""

from collections.abc import Iterable, Sequence
from typing import Any

import tomli_w

from mintask.gate.decision import Decision
from mintask.policy import patterns
from mintask.policy.rules import Rules
from mintask.policy.schema import Policy, Rule
from mintask.ui import console
from mintask_shared.base.text import printable, shell_line, toml_key


def least_rules(
    decision: Decision, kind: str, rules: Rules, project: str | None = None
) -> list[Rule]:
    """A rule of this kind for each undecided form, which matches that form alone."""
    names = decision.undecided_forms or [decision.forms[0].name]
    if decision.role == "variable":
        return [Rule("vars", kind, patterns.escape(name), project) for name in names]
    if kind == "allow" and decision.read_only:
        kind = "allow_read_only"
    texts = dict.fromkeys(patterns.escape(rules.abbreviate(name)) for name in names)
    return [Rule("patches", kind, text, project) for text in texts]


def as_toml(rules: Iterable[Rule]) -> str:
    content: dict[str, Any] = {}
    for rule in rules:
        table = content
        for name in rule.key[:-1]:
            table = table.setdefault(name, {})
        table.setdefault(rule.kind, []).append(rule.text)
    # TOML may hold these characters raw, but a terminal would act on them.
    return "".join(
        c if c.isprintable() or c == "\n" else f"\\U{ord(c):08x}" for c in tomli_w.dumps(content)
    )


def to_paste(new: Sequence[Rule], policy: Policy) -> str:
    """Where the rules go, then the TOML. It repeats any list that it adds to."""
    wanted = {rule.key for rule in new}
    old = [r for s in policy.sections for r in s.rules if r.written_at and r.key in wanted]
    merged = {(rule.key, rule.text): rule for rule in (*old, *new)}
    # TOML allows a table or a key once, so say what to do with each that is already there.
    lists = [
        f"{key[-1]} under [{toml_key(*key[:-1])}]" for key in wanted if _is_written(key, policy)
    ]
    tables = {f"[{toml_key(*key[:-1])}]" for key in wanted if _is_written(key[:-1], policy)}
    steps = []
    if lists:
        steps.append(f"replace your {' and '.join(sorted(lists))} with the merged list below")
    if len(lists) < len(wanted):
        steps.append("add the rest" if lists else "add this")
        if tables:
            steps[-1] += (
                f" to the {' and '.join(sorted(tables))} that you have, with no second header"
            )
    how = ", and ".join(steps)
    return console.prose(f"In {policy.path}, {how}:") + "\n" + as_toml(merged.values()) + "\n"


def _is_written(key: Sequence[str], policy: Policy) -> bool:
    nodes = [policy.document.root] if policy.document else []
    for name in key:
        nodes = [child for node in nodes for child in node.each(name)]
    return bool(nodes)


def allow_commands(undecided: Iterable[Decision], rules: Rules) -> list[str]:
    """One `mintask policy allow` for each set of flags that is needed."""
    grouped: dict[tuple[str, ...], list[str]] = {}
    for decision in undecided:
        flags = ["--var"] if decision.role == "variable" else []
        if decision.read_only:
            flags.append("--read-only")
        if decision.role != "variable" and decision.resolved is None:
            flags.append("--as-written")
        key = rules.abbreviate(decision.key) if decision.role == "repository" else decision.key
        grouped.setdefault(tuple(flags), []).append(key)
    return [
        shell_line("mintask", "policy", "allow", *flags, *_end_of_flags(names), *names)
        for flags, names in grouped.items()
    ]


def _end_of_flags(names: Sequence[str]) -> list[str]:
    return ["--"] if any(name.startswith("-") for name in names) else []


def offer(undecided: Sequence[Decision], rules: Rules) -> str:
    new = [rule for decision in undecided for rule in least_rules(decision, "allow", rules)]
    commands = "".join(f"{printable(line)}\n" for line in allow_commands(undecided, rules))
    return to_paste(new, rules.policy) + f"Or let mintask write that for you:\n\n{commands}"
