"""`mintask policy explain`"""

from mintask.commands.typed_path import key_for, trial
from mintask.ui import console, refusals, snippet
from mintask_shared.base.text import printable
from mintask_shared.tasks.options import Options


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
