"""From a case to a judgement that lets it run: refuse, ask, or say what to paste."""

import os

from mintask.gate.judgement import Case, Judgement, judge
from mintask.policy import schema
from mintask.ui import console, refusals
from mintask_shared.base import places
from mintask_shared.base.errors import REFUSED, Failure
from mintask_shared.state.records import Reason
from mintask_shared.tasks.options import Options


class Refusal(Failure):
    """The gate said no, and has already told the user why."""

    def __init__(self, told: Failure, reasons: tuple[Reason, ...] = ()) -> None:
        super().__init__(REFUSED)
        self.told = told
        self.reasons = reasons


def approve(case: Case, flags: Options) -> Judgement:
    """A judgement with nothing refused or undecided in it. Raises Refusal otherwise."""
    try:
        judgement = judge(case, schema.load(places.policy_file()))
        silence = why_nobody_can_answer(flags)
        if judgement.stopped_by("refused"):
            silence = silence or "no answer would let the task run"
        if judgement.stopped_by("undecided") and not silence:
            from mintask.ui import prompt

            # An answer settles the rules only, and the disk may have changed while we waited.
            judgement = judge(case, prompt.settle(judgement))
            silence = "a path changed while you were answering"
    except Failure as failure:
        if failure.code != REFUSED:
            raise
        console.say(*failure.problems)
        raise Refusal(failure) from None

    if stoppers := judgement.stopped_by("refused") + judgement.stopped_by("undecided"):
        told = Failure(REFUSED, *(refusals.problem(d, judgement) for d in stoppers))
        console.say(*told.problems)
        if undecided := judgement.stopped_by("undecided"):
            from mintask.ui import snippet

            console.err("\n" + console.prose(f"Nobody was asked: {silence}."))
            console.err(snippet.offer(undecided, judgement.rules))
        raise Refusal(told, refusals.reasons(judgement))

    for decision in judgement.decisions:
        if decision.outcome == "ignored" and decision.role in ("patch", "seed", "variable"):
            console.remark(
                f"left out {decision.declaration}: {refusals.word(decision, judgement.rules).cause}"
            )
    return judgement


def why_nobody_can_answer(flags: Options) -> str:
    if flags.no_input:
        return "--no-input was given"
    if not (os.isatty(0) and os.isatty(2)):
        return "stdin or stderr is not a terminal"
    return ""
