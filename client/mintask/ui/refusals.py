"""Puts a Decision into words: its cause, and the next step."""

from msgspec import Struct

from mintask.gate.decision import Decision
from mintask.gate.judgement import Judgement
from mintask.policy.rules import Rules
from mintask.policy.schema import Rule
from mintask_shared.base.errors import Level, Problem
from mintask_shared.base.text import printable, shell_line
from mintask_shared.state.records import Reason

_KINDS = {
    "file": "is a regular file",
    "folder": "is a folder",
    "special": "is a socket, a pipe or a device",
    "under-a-file": "cannot exist, since a file is on the way to it",
}


class Wording(Struct, frozen=True):
    cause: str
    fix: str = ""
    command: tuple[str, ...] = ()

    @property
    def to_copy(self) -> tuple[str, ...]:
        return (shell_line("mintask", *self.command),) if self.command else ()


def word(decision: Decision, rules: Rules) -> Wording:
    found = rules.abbreviate(decision.found) if decision.found.startswith("/") else decision.found
    rule, detail = decision.rule, decision.detail
    narrower = _narrower(decision)
    match decision.cause:
        case "needs-no-rule":
            return Wording("it needs no rule")
        case "rules":
            return _by_rules(decision, rules, found)
        case "bad-key":
            return Wording(detail, "write the path out in full, from / or ~/")
        case "clash":
            return Wording(detail, "keep one of the two")
        case "unfollowable":
            fix = "mend the link or the folder's permissions, or declare the real path"
            return Wording(f"there is no telling where it leads: {detail}", fix)
        case "protected":
            cause = f"{found} is protected{_way(decision, rules)}: {detail}"
            return Wording(cause, f"no rule can allow this; {narrower}")
        case "wrong-kind":
            other = {"file": "patch.file", "folder": "patch.dir"}.get(detail)
            fix = (
                f"declare it under {other}"
                if other
                else "only folders and regular files can be mounted"
            )
            return Wording(f"{found} {_KINDS[detail]}{_way(decision, rules)}", fix)
        case "missing":
            cause = f"{found} does not exist{_way(decision, rules)}"
            fix = "create it, or go without it:"
            return Wording(cause, fix, ("policy", "ignore", decision.key))
        case "reach":
            cause = f"{rule} could match a path inside {found}, which a task could create"
            return Wording(cause, 'declare it "ro", or declare a folder that the rule cannot reach')
        case "reach-everywhere":
            cause = f"{rule} reaches everywhere, so a task could create a match in any folder"
            fix = 'declare it "ro", or make the rule start with the folder that it is meant for'
            return Wording(cause, fix)
        case "denied-entry":
            leads = f", a link to {rules.abbreviate(detail)}" if detail else ""
            return Wording(
                f"it holds {found}{leads}, which meets {rule}", f"move that away, or {narrower}"
            )
        case "walk-limit":
            cause = f"it is unchecked: it has more entries than the walk_limit of {detail}"
            return Wording(cause, f"raise walk_limit under [patches] in your policy, or {narrower}")
        case "unchecked":
            return Wording(
                f"it is unchecked at {found}: {detail}", f"mend or remove that, or {narrower}"
            )
        case "holds-home":
            return Wording("it is, or holds, your home", narrower)
        case "holds-denied":
            cause = f"a box would see all of it, and {rule} applies within it, at {found}"
            fix = "move what that rule guards out of it, or remove the rule from your policy"
            return Wording(cause, fix)
        case "project-link":
            cause = f"the project's own link {found} -> {detail} would choose what is mounted"
            return Wording(cause, "list the real path in your policy instead")
        case "unset":
            cause = f"{decision.key} is not set, and has no default"
            return Wording(
                cause, "export it, or go without it:", ("policy", "ignore", "--var", decision.key)
            )


def _narrower(decision: Decision) -> str:
    if decision.role == "project":
        return "keep the project in a folder of its own, with mintask's files outside it"
    return (
        "list a narrower path in your policy"
        if decision.role == "box"
        else "declare a narrower path"
    )


def _by_rules(decision: Decision, rules: Rules, found: str) -> Wording:
    way = _way(decision, rules)
    if decision.rule:
        where = rules.policy.where(decision.rule)
        fix = f"no allow outranks a deny; do without this, or change the rule at {where}"
        return Wording(
            f"{found} meets {_cited(decision.rule)}{way}",
            fix if decision.outcome == "refused" else "",
        )
    if decision.outcome == "allowed":
        return Wording(" and ".join(map(_cited, decision.rules)) + way)
    if decision.role == "variable":
        return Wording(f"no rule lets a task read {decision.key} from your environment")
    names = " or ".join(map(rules.abbreviate, decision.undecided_forms))
    if decision.read_only:
        return Wording(f"no rule allows reading {names}{way}")
    for_reading = (rules.for_path(name, read_only=True) for name in decision.undecided_forms)
    only = "".join(f'; {rule} is for "ro" alone' for rule in filter(None, for_reading))
    return Wording(f"no rule allows writing {names}{way}{only}")


def _cited(rule: Rule) -> str:
    return str(rule) if rule.written_at else f"{rule} (your answer at the prompt)"


def _way(decision: Decision, rules: Rules) -> str:
    hops = [f"{rules.abbreviate(link.path)} -> {link.target}" for link in decision.links]
    if len(hops) > 4:
        hops[2:-1] = [f"{len(hops) - 3} more"]
    return f" (by way of {', '.join(hops)})" if hops else ""


def problem(decision: Decision, judgement: Judgement) -> Problem:
    wording = word(decision, judgement.rules)
    is_the_users = decision.role == "box"
    document = judgement.rules.policy.document if is_the_users else judgement.case.document
    where = document.where(decision.written_at) if document and decision.written_at else ""
    level: Level = "undecided" if decision.outcome == "undecided" else "refused"
    return Problem(decision.declaration, wording.cause, wording.fix, wording.to_copy, where, level)


def reason(decision: Decision, rules: Rules) -> Reason:
    return Reason(
        printable(decision.declaration),
        decision.outcome,
        tuple(printable(str(rule)) for rule in decision.rules),
        printable(word(decision, rules).cause),
    )


def reasons(judgement: Judgement) -> tuple[Reason, ...]:
    worth_keeping = (d for d in judgement.decisions if d.cause != "needs-no-rule")
    return tuple(reason(decision, judgement.rules) for decision in worth_keeping)
