"""A policy made ready for one project and task: its patterns compiled, its settings chosen."""

import os
from collections.abc import Iterator, Sequence

from mintask.policy import patterns
from mintask.policy.matcher import Matcher, Pattern
from mintask.policy.patterns import ANY_DEPTH, PatternError
from mintask.policy.schema import DEFAULT_WALK_LIMIT, Policy, Rule
from mintask_shared.base import paths
from mintask_shared.base.errors import INVALID, Failure
from mintask_shared.fs import keys, links, protected
from mintask_shared.tasks.task import Variable

MOST_PATTERNS = 100_000


class _LeftToATask(Exception):
    """The rule takes a variable from a task, and there is no task at hand."""


class Rules:
    def __init__(
        self,
        policy: Policy,
        home: str,
        project: str | None,
        task_variables: Sequence[Variable] | None = None,
    ) -> None:
        self.policy = policy
        self.home = home
        self.homes = protected.home_forms(home)
        self._task_variables = task_variables
        self._count = 0

        sections = policy.sections_for(project, home)
        self._rules = [rule for section in sections for rule in section.rules]
        limits = [s.walk_limit for s in sections if s.walk_limit is not None]
        guards = [s.guard_git for s in sections if s.guard_git is not None]
        self.walk_limit = limits[-1] if limits else DEFAULT_WALK_LIMIT
        self.guard_git = guards[-1] if guards else True
        self.has_hide = any(section.has_hide for section in sections)

        # Each in order of strength.
        self.names = {kind: self._matcher("vars", kind) for kind in ("deny", "ignore", "allow")}
        kinds = ("deny", "ignore", "allow", "allow_read_only")
        self.paths = {kind: self._matcher("patches", kind) for kind in kinds}
        self.deny = self.paths["deny"]

    def listed(self, table: str, kind: str) -> list[Rule]:
        return [rule for rule in self._rules if (rule.table, rule.kind) == (table, kind)]

    def met_by(self, path: str) -> list[Rule]:
        """One rule of each kind that matches the path, strongest first."""
        return [rule for matcher in self.paths.values() if (rule := matcher.after(path).matched)]

    def for_path(self, path: str, read_only: bool) -> Rule | None:
        usable = (r for r in self.met_by(path) if read_only or r.kind != "allow_read_only")
        return next(usable, None)

    def for_name(self, name: str) -> Rule | None:
        found = (matcher.start.step(name).matched for matcher in self.names.values())
        return next(filter(None, found), None)

    def deny_prefixes(self) -> Iterator[tuple[str, Rule]]:
        for pattern in self.deny.patterns:
            yield paths.join(patterns.fixed_prefix(pattern.segments)), pattern.rule

    def abbreviate(self, path: str) -> str:
        return keys.abbreviate(path, *self.homes)

    def _matcher(self, table: str, kind: str) -> Matcher:
        return self.compile(self.listed(table, kind))

    def compile(self, listed: Sequence[Rule]) -> Matcher:
        compiled: list[Pattern] = []
        for rule in listed:
            try:
                found = [Pattern(rule, segments) for segments in self._expand(rule)]
                self._count += len(found)
                if self._count > MOST_PATTERNS:
                    cause = (
                        f"with it, the rules make more than the limit of {MOST_PATTERNS:,} patterns"
                    )
                    raise PatternError(cause, "use wildcards in place of braces")
            except PatternError as error:
                raise Failure(INVALID, self.policy.problem(rule, error.cause, error.fix)) from None
            except _LeftToATask:
                continue
            compiled += found
        return Matcher(compiled)

    def _expand(self, rule: Rule) -> Iterator[tuple[patterns.Segment, ...]]:
        if rule.table == "vars":
            yield from patterns.of_names(rule.text)
            return
        is_allow = rule.kind.startswith("allow")
        for segments in patterns.of_paths(
            rule.text, is_allow, self.homes, lambda name: self._variable(name, is_allow)
        ):
            if rule.kind not in ("deny", "hide", "unhide"):
                yield segments
                continue
            # A deny covers all beneath what it matches, and also counts where its prefix leads.
            prefix = patterns.fixed_prefix(segments)
            on_disk = paths.segments(links.resolve_or_keep(paths.join(prefix)).path)
            yield (*segments, ANY_DEPTH)
            if on_disk != prefix:
                yield (*on_disk, *segments[len(prefix) :], ANY_DEPTH)

    def _variable(self, name: str, in_an_allow: bool) -> str:
        value = os.environ.get(name)
        # A wildcard in [vars] allow is not enough to let a project steer a rule.
        is_listed = any(rule.text == name for rule in self.listed("vars", "allow"))
        if value is None and in_an_allow and is_listed:
            if self._task_variables is None:
                raise _LeftToATask
            if (rule := self.for_name(name)) and rule.kind == "allow":
                value = next((v.value for v in self._task_variables if v.name == name), None)
        if not value:
            raise PatternError(f"${name} is unset or empty", f"set {name}, or write the path out")
        return value
