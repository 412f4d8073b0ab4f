"""Takes everything that one run asks for through the gate, and draws the verdict from that."""

import os
import sys
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from mintask.gate import repository, steps, survey
from mintask.gate.decision import Decision
from mintask.policy.rules import Rules
from mintask.policy.schema import Policy, as_key
from mintask.ui import console
from mintask_shared.base import paths, places
from mintask_shared.fs import keys, protected
from mintask_shared.protocol import verdict, wire
from mintask_shared.protocol.verdict import Grant, Verdict
from mintask_shared.tasks.task import Patch, Seed, SessionSetup, Task, Variable
from mintask_shared.toml.tomlfile import Document

_LEAST_BYTES_PER_KEY = len('"",')


class Case(Struct, frozen=True, kw_only=True):
    """What is to be judged."""

    title: str
    project: str
    document: Document | None = None
    patches: Sequence[Patch] = ()
    seeds: Sequence[Seed] = ()
    variables: Sequence[Variable] = ()
    task_variables: Sequence[Variable] | None = None  # What an allow may take a $NAME from.
    in_session: bool = False
    gets_a_box: bool = True

    @classmethod
    def of_task(
        cls, task: Task, project: str, document: Document, in_session: bool, shell: bool = False
    ) -> "Case":
        gets_a_box = shell or task.action != "echo"
        return cls(
            title=f'task "{task.name}"',
            project=project,
            document=document,
            patches=task.patches,
            variables=task.variables if gets_a_box else (),
            task_variables=task.variables,
            in_session=in_session,
            gets_a_box=gets_a_box,
        )

    @classmethod
    def of_setup(cls, setup: SessionSetup, project: str, document: Document) -> "Case":
        return cls(
            title="a new session",
            project=project,
            document=document,
            seeds=setup.seeds,
            variables=setup.variables,
            gets_a_box=False,
        )


class Judgement(Struct, frozen=True):
    case: Case
    rules: Rules
    decisions: Sequence[Decision]

    def stopped_by(self, outcome: str) -> list[Decision]:
        return [d for d in self.decisions if d.stops_the_run and d.outcome == outcome]

    @property
    def repository(self) -> Decision | None:
        return next((d for d in self.decisions if d.role == "repository"), None)

    def verdict(self, granted: Sequence[str] = ("allowed",)) -> str:
        declared = [d for d in self.decisions if d.role in ("patch", "seed")]
        extra = {
            d.forms[0].name: Grant(d.forms[0].name, d.is_file, d.read_only, d.resolved)
            for d in self.decisions
            if d.role in ("box", "repository") and d.outcome == "allowed" and d.forms
        }
        allow = [_grant(d) for d in declared if d.outcome in granted]
        drop = [d.key for d in declared if d.outcome == "ignored"]
        return verdict.encode(Verdict(tuple(allow), tuple(drop), tuple(extra.values())))

    def variables(self) -> wire.Variables:
        """Reads the values of the variables that were approved, and of no other."""
        outcomes = {d.key: d.outcome for d in self.decisions if d.role == "variable"}
        values = {
            v.name: os.fsencode(os.environ.get(v.name, v.value or ""))
            for v in self.case.variables
            if v.inherit and outcomes[v.name] == "allowed"
        }
        return wire.Variables(values, tuple(n for n in outcomes if outcomes[n] == "ignored"))

    def environment(self) -> dict[str, bytes]:
        """What every box gets of the caller's environment. A [vars] deny outranks [box] inherit."""
        chosen = [rule.text for rule in self.rules.listed("box", "inherit")]
        denied = self.rules.names["deny"].start
        names = [
            "PATH",
            *wire.TERMINAL_AND_LOCALE,
            *(n for n in chosen if not denied.step(n).matched),
        ]
        return {name: os.fsencode(os.environ[name]) for name in names if name in os.environ}


def _grant(decision: Decision) -> Grant:
    # The daemon opens `path` when there is no `resolved`, and verdicts have little room.
    resolved = None if decision.resolved == decision.key else decision.resolved
    return Grant(decision.key, decision.is_file, decision.read_only, resolved)


def off_limits(policy: Policy, home: str) -> protected.Protected:
    script = getattr(sys.modules["__main__"], "__file__", None)
    programs = [script, *map(places.chosen_program, ("bwrap", "ssh"))]
    code = protected.own_code(home) + [path for path in programs if path and path.startswith("/")]
    return protected.Protected(
        places.state_folder(), code, [policy.path, places.users_tasks_file()]
    )


def judge(case: Case, policy: Policy) -> Judgement:
    """Decide afresh: nothing is remembered from one run to the next."""
    verdict.check_size(sum(len(patch.key) + _LEAST_BYTES_PER_KEY for patch in case.patches))
    rules = Rules(policy, places.home(), case.project, case.task_variables)
    with console.Progress() as progress:
        bench = _Bench(case, rules, progress)
        judgement = Judgement(case, rules, [*bench.own_paths(), *bench.declarations()])
    if not judgement.stopped_by("refused"):
        judgement.verdict(granted=("allowed", "undecided"))  # No answer could make it smaller.
    return judgement


class _Bench:
    def __init__(self, case: Case, rules: Rules, progress: console.Progress) -> None:
        self._case = case
        self._rules = rules
        self._protected = off_limits(rules.policy, rules.home)
        self._progress = progress

    def own_paths(self) -> Iterator[Decision]:
        """What a box gets without the task asking."""
        case, rules, off = self._case, self._rules, self._protected
        if not case.in_session:
            asked = Decision("project", case.project)
            yield steps.decide_unwalked(asked, survey.look(case.project), rules, off)
        if not case.gets_a_box:
            return
        for rule in rules.listed("box", "read_only"):
            asked = Decision("box", rule.text, read_only=True, written_at=rule.written_at)
            sight = survey.look(keys.expand(as_key(rule.text), rules.home))
            yield steps.decide_box_path(asked, sight, case.project, rules, off)
        if not case.in_session and (sight_of_git := repository.pointed_to(case.project)):
            asked = Decision("repository", sight_of_git.declared)
            if paths.within(sight_of_git.forms[-1], case.project):
                yield replace(asked, key=sight_of_git.forms[-1])
            else:
                yield steps.check_key(asked, None) or self._decide(asked, sight_of_git)

    def declarations(self) -> Iterator[Decision]:
        case = self._case
        # One source may be copied to several places.
        seeds = {seed.key: seed for seed in case.seeds}.values()
        wanted = [
            *(
                Decision("patch", p.key, p.is_file, p.read_only, written_at=p.written_at)
                for p in case.patches
            ),
            *(Decision("seed", s.key, read_only=True, written_at=s.written_at) for s in seeds),
        ]
        clashes = keys.clashes([(asked.key, asked.is_file) for asked in wanted], self._rules.home)
        for position, asked in enumerate(wanted):
            yield steps.check_key(asked, clashes.get(position)) or self._patch(asked)
        for variable in case.variables:
            yield steps.decide_variable(variable, self._rules, os.environ)

    def _patch(self, asked: Decision) -> Decision:
        if self._case.in_session and asked.key.startswith("~"):
            return steps.decide_in_session_home(asked, self._rules)
        sight = survey.look(keys.expand(asked.key, self._rules.home))
        if asked.role == "seed":
            asked = replace(asked, is_file=sight.kind == "file")
        return self._decide(asked, sight)

    def _decide(self, asked: Decision, sight: survey.Sight) -> Decision:
        return steps.decide_path(asked, sight, self._rules, self._protected, self._walk)

    def _walk(self, sight: survey.Sight) -> survey.Finding | None:
        def progress(seen: int) -> None:
            if self._progress.is_due():
                self._progress.show(f"checked {seen:,} entries of {sight.declared}")

        return next(survey.walk(sight, self._rules.deny, self._rules.walk_limit, progress), None)
