"""`mintask policy explain`"""

import os

from mintask import console, launch, policy, refusals, snippet, survey
from mintask.judgement import Case, Judgement, judge
from mintask_shared import keys, places
from mintask_shared.errors import USAGE, Failure
from mintask_shared.options import Options
from mintask_shared.task import Patch
from mintask_shared.text import printable


def key_for(path: str, flags: Options) -> str:
    """A path as the user typed it, as a key."""
    key = policy.as_key(path)
    if path and not key.startswith(("/", "~/")):
        key = f"{launch.working_folder(flags)}/{key}"
    # As for the shell, .. counts from where a link leads. Links after the last one are kept.
    climbed, dots, tail = (key + "/").rpartition("/../")
    if dots:
        key = f"{os.path.realpath(os.path.expanduser(climbed + dots))}/{tail}"
    if fault := keys.key_fault(key := _without_dots(key)):
        raise Failure.of(USAGE, f'no task could ask for "{path}"', fault, "correct the path")
    if not keys.is_utf8(key):
        raise Failure.of(USAGE, f'no task could ask for "{path}"', "it is not UTF-8", "rename it")
    return key


def _without_dots(key: str) -> str:
    first, slash, rest = key.partition("/")
    return first + slash + "/".join(name for name in keys.segments(rest) if name != ".")


def explain(flags: Options, path: str, write: bool) -> int:
    judgement = trial(key_for(path, flags), not write, flags)
    decision, rules = judgement.decisions[-1], judgement.rules
    lines = [printable(decision.declaration) + "\n"]
    for label, form in zip(("path", "leads to"), decision.forms, strict=False):
        lines.append(f"  {label:>8}: {printable(form.name)}\n")
        met = [f"{rule} ({rules.policy.where(rule)})" for rule in rules.met_by(form.name)]
        lines += [console.prose(text, "     meets: ", fd=1) for text in met or ["no rule"]]
    wording = refusals.word(decision, rules)
    lines.append(console.prose(f"{decision.outcome}: {wording.cause}", "   outcome: ", fd=1))
    if wording.fix:
        lines.append(console.prose(wording.fix, "      next: ", fd=1))
        lines += [f"{' ' * 14}{command}\n" for command in wording.to_copy]
    if decision.outcome == "undecided":
        lines.append(f"      next: {snippet.allow_commands([decision], rules)[0]}\n")
    console.out("".join(lines))
    return 0


def trial(key: str, read_only: bool, flags: Options) -> Judgement:
    """What the gate would say if a task of the project at hand declared this key."""
    is_file = survey.look(keys.expand(key, places.home())).kind == "file"
    root = launch.project_root(flags) or "/"
    case = Case(title="", project=root, patches=[Patch(key, is_file, read_only)], gets_a_box=False)
    return judge(case, policy.load(places.policy_file()))
