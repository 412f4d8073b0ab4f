"""The gate, called in this process on a real tree."""

from mintask.gate.judgement import Case, judge
from mintask.policy import schema
from mintask.ui import refusals
from mintask_shared.base.modes import Access, Kind
from mintask_shared.tasks.task import Patch


def judgement(me, *patches, **case):
    loaded = schema.load(str(me.policy_path))
    return judge(Case(title="", project=str(me.project), patches=patches, **case), loaded)


def decide(me, key, mode="ro", is_file=False, **case):
    return judgement(
        me, Patch(str(key), Kind.of(is_file=is_file), Access.of(read_only=mode == "ro")), **case
    ).decisions[-1]


def result(me, key, mode="ro", is_file=False, **case):
    """The outcome, or for a refusal its cause. Wording it must work too."""
    judged = judgement(
        me, Patch(str(key), Kind.of(is_file=is_file), Access.of(read_only=mode == "ro")), **case
    )
    decision = judged.decisions[-1]
    wording = refusals.word(decision, judged.rules)
    assert wording.cause
    if decision.outcome != "refused":
        return decision.outcome
    assert wording.fix
    return "denied" if decision.cause == "rules" else decision.cause
