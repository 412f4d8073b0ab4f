"""Tools that the host's PATH has and a box would not see."""

import os
import re
from collections.abc import Iterator, Sequence

from mintask.gate.judgement import Judgement
from mintask.gate.judging import Gate
from mintask.policy.rules import Rules
from mintask_shared.base import paths, places
from mintask_shared.base.errors import Failure, Problem
from mintask_shared.base.modes import Access, Kind
from mintask_shared.base.text import toml_string
from mintask_shared.fs import keys
from mintask_shared.tasks import arguments, placeholders
from mintask_shared.tasks.task import Task, spell_patch

_MOST_HINTS = 3
# A word at the start of a command, past any keywords and assignments. It need only be a guess.
_COMMAND = (
    r"(?:^|[;&|({`])[ \t]*+"
    r"(?:(?:if|then|elif|else|do|while|until|exec|time|env|command|!|\w+=\S*+)[ \t]++)*+"
    r"([\w./~+-]+)"
)


def _search_path() -> list[str]:
    entries = os.environ.get("PATH", "").split(":")
    absolute = (
        paths.join(paths.segments(os.path.normpath(e))) for e in entries if e.startswith("/")
    )
    return list(dict.fromkeys(absolute))


def _is_seen(path: str, mounted: Sequence[str]) -> bool:
    return all(
        places.is_system(form) or any(paths.within(form, folder) for folder in mounted)
        for form in (path, os.path.realpath(path))
    )


def _toolchain(folder: str, home: str) -> list[str]:
    """What the programs in one folder need, which is often more than the folder."""
    parent, name = os.path.split(folder)
    if folder == f"{home}/.cargo/bin":  # Not ~/.cargo, which holds a registry token.
        return [folder, *filter(os.path.isdir, [f"{home}/.rustup"])]
    if parent in ("/", home, f"{home}/.local"):
        return [folder]
    has_more = any(os.path.isdir(f"{parent}/{part}") for part in ("lib", "libexec", "versions"))
    return [parent if name == "shims" or (name == "bin" and has_more) else folder]


def unseen(rules: Rules, project: str | None = None) -> list[str]:
    """Paths for [box] read_only that would bring in the folders on PATH that a box lacks."""
    listed = [keys.expand(rule.text, rules.home) for rule in rules.listed("box", "read_only")]
    mounted = [*listed, *map(os.path.realpath, listed), *filter(None, [project])]
    hidden = (f for f in _search_path() if os.path.isdir(f) and not _is_seen(f, mounted))
    wanted = list(dict.fromkeys(path for f in hidden for path in _toolchain(f, rules.home)))
    gate = Gate(rules)

    def can_be_listed(path: str) -> bool:
        decided = gate.box_path(path)
        return decided.outcome == "allowed" and not keys.key_fault(path) and path.isprintable()

    usable = list(filter(can_be_listed, wanted))
    outermost = (p for p in usable if not any(p != o and paths.within(p, o) for o in usable))
    return [rules.abbreviate(path) for path in outermost]


def read_only_line(paths: Sequence[str], rules: Rules) -> str:
    """The whole key, with what it already lists, since TOML allows it once."""
    kept = [rule.text for rule in rules.listed("box", "read_only") if rule.project is None]
    return f"read_only = [{', '.join(map(toml_string, dict.fromkeys([*kept, *paths])))}]"


def missing_from_box(task: Task, words: Sequence[str], judgement: Judgement) -> list[Problem]:
    rules = judgement.rules
    given = [d for d in judgement.decisions if d.outcome == "allowed" and d.resolved]
    mounted = [judgement.case.project, *(form.name for d in given for form in d.forms)]
    hints = []
    for name in dict.fromkeys(_commands(task, words)):
        if "/" in name:
            candidates = [os.path.join(judgement.case.project, os.path.expanduser(name))]
        else:
            candidates = [f"{folder}/{name}" for folder in _search_path()]
        found = [os.path.normpath(path) for path in candidates if places.is_program(path)]
        if found and not any(_is_seen(path, mounted) for path in found):
            hints.append(_hint(name, found[0], mounted, rules))
        elif not found and task.action == "exec":
            fix = "install it on the host, or correct the task"
            hints.append(Problem(f"{name} was not found", "the host does not have it either", fix))
        if len(hints) == _MOST_HINTS:
            break
    return hints


def _commands(task: Task, words: Sequence[str]) -> Iterator[str]:
    try:
        values = arguments.bind(task, words).values
    except Failure:
        return  # A session's copy of the task may take other arguments than the project's.
    if task.action == "exec":
        yield from placeholders.fill_word(task.template[0], values)[:1]
    else:
        yield from re.findall(_COMMAND, placeholders.fill(task.template[0], values), re.MULTILINE)


def _hint(name: str, path: str, mounted: Sequence[str], rules: Rules) -> Problem:
    folders = [os.path.dirname(form) for form in (path, os.path.realpath(path))]
    hidden = [folder for folder in folders if not _is_seen(folder, mounted)]
    needed = (part for folder in hidden for part in _toolchain(folder, rules.home))
    paths = [rules.abbreviate(part) for part in dict.fromkeys(needed)]
    return Problem(
        f"{name} was not found in the box",
        f"the host has it at {rules.abbreviate(path)}, which the box does not see",
        "give it to every box, or to this task alone:",
        (
            "# in your policy, under [box]",
            read_only_line(paths, rules),
            "# or in the task",
            *(spell_patch(part, Kind.FOLDER, Access.READ_ONLY) for part in paths),
        ),
    )
